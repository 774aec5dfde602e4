"""A saved model's files, and how their settings meet the command line's."""

import glob
import json
from collections.abc import Mapping
from contextlib import AbstractContextManager
from itertools import product
from pathlib import Path
from typing import Any

from parlai.core.build_data import modelzoo_path
from parlai.core.loader import load_agent_module
from parlai.core.opt import Opt

from cdg_parlai.compat.flags import flag, given
from cdg_parlai.compat.opt_files import is_our_model
from cdg_parlai.core.saving import owning, write_text
from cdg_parlai.errors import CdgError


def find_weights(opt: Opt, is_training: bool) -> str | None:
    """The file that an agent starts from, if any."""
    if opt.get("resume_from"):
        return opt["resume_from"]
    initial = modelzoo_path(opt.get("datapath"), opt.get("init_model"))
    if initial and not Path(initial).is_file():
        raise CdgError(f"--init-model {initial} does not exist; name a trained model's file")
    if opt["model_file"] and Path(opt["model_file"]).is_file():
        return opt["model_file"]
    if opt["model_file"] and not is_training:
        raise CdgError(f"--model-file {opt['model_file']} does not exist; name a trained model")
    return initial


def adopt_architecture(opt: Opt, architecture: dict[str, Any], path: str) -> None:
    """Build the agent as its weights were trained. Only a backbone's location may change."""
    for key, trained in architecture.items():
        if key not in given(opt) or opt[key] == "auto":
            opt[key] = trained
        elif not key.endswith("backbone") and opt[key] != trained:
            raise CdgError(
                f"{path} was trained with {flag(key)} {trained}, not {opt[key]}; leave the flag out"
            )


def read_defaults(path: str) -> dict[str, Any]:
    return json.loads(Path(f"{path}.opt").read_bytes())


def write_companions(path: str, defaults: Mapping[str, Any]) -> None:
    """Write the files that ParlAI looks for beside a model."""
    write_text(f"{path}.opt", json.dumps(defaults, indent=2) + "\n")
    write_text(f"{path}.dict", "This model uses its backbone's tokenizer.\n")


def owning_model(path: str) -> AbstractContextManager[None]:
    parts = product([glob.escape(Path(path).name)], ("", ".checkpoint"), ("", ".opt", ".dict"))
    busy = f"another command is writing {path}; wait for it to end, or choose another file"
    return owning(Path(f"{path}.lock"), *map("".join, parts), if_busy=busy)


def check_model_file(model_file: str, datapath: str) -> None:
    """Any other agent than ours would unpickle the file."""
    path = modelzoo_path(datapath, model_file)
    try:
        agent = load_agent_module(read_defaults(path)["model"]) if is_our_model(path) else None
    except (OSError, ValueError, LookupError, TypeError, AttributeError):
        agent = None
    except ImportError as error:
        raise CdgError(f"{model_file} needs a module on PYTHONPATH ({error})") from error
    if not hasattr(agent, "ARCHITECTURE"):
        raise CdgError(f"{model_file} should be a cdg_parlai model, with its .opt file beside it")
