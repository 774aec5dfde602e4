"""Opening a model through ParlAI, with none of its files unpickled."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from parlai.core.agents import create_agent
from parlai.core.build_data import modelzoo_path
from parlai.core.loader import load_agent_module
from parlai.core.opt import Opt
from parlai.core.params import ParlaiParser

from cdg_parlai.compat.opt_files import check_module, never_unpickling
from cdg_parlai.core.errors import CdgError
from cdg_parlai.core.model_files import is_our_model, read_defaults


def check_model_file(model_file: str, datapath: str) -> None:
    """Any other agent than ours would unpickle the file."""
    path = modelzoo_path(datapath, model_file)
    try:
        name = read_defaults(path)["model"] if is_our_model(path) else None
        check_module(model_file, name)
        agent = name and load_agent_module(name)
    except CdgError:
        raise
    except (OSError, ValueError, LookupError, TypeError, AttributeError):
        agent = None
    except ImportError as error:
        raise CdgError(f"{model_file} needs a module on PYTHONPATH ({error})") from error
    if not hasattr(agent, "METHOD"):
        raise CdgError(f"{model_file} should be a cdg_parlai model, with its .opt file beside it")


@never_unpickling()
def load_agent(opt: Opt, arguments: Sequence[str]) -> Any:
    """An agent from its own command line, with the datapath and the device of `opt`."""
    common = ["--datapath", opt["datapath"], "--datatype", "test", "--loglevel", opt["loglevel"]]
    common += ["--no-cuda"] if opt.get("no_cuda") else []
    parsed = ParlaiParser(add_model_args=True).parse_args([*arguments, *common])
    if parsed["model_file"] and not Path(parsed["model_file"]).is_file():
        raise CdgError(f"{parsed['model_file']} does not exist; name a trained model's file")
    return create_agent(parsed)
