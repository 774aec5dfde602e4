"""Decides, before anything is loaded or written, whether a run starts, resumes or is refused."""

import re
from pathlib import Path
from typing import Any

from parlai.core.opt import Opt
from parlai.utils import logging

from cdg_parlai.core.errors import CdgError
from cdg_parlai.core.settings import Role, Settings, flag
from cdg_parlai.engine.checkpoint import Checkpoint

# Of ParlAI's flags and the judges', those that may differ when a run resumes: its limits, its
# logs and its machine.
_FREE = re.compile(
    r"num_epochs|max_train_.*|validation_(every_.*|patience|cutoff)|save_.*|short_final_eval"
    r"|final_extra_opt|eval_(batchsize|dynamic_batching)|skip_generation|(?!init_).*_model"
    r"|log.*|display_.*|verbose|is_debug|metrics|world_logs|(tensorboard|wandb|clearml)_.*"
    r"|datapath|download_path|model_file|dict_file|parlai_home|override|starttime"
    r"|init_opt|allow_missing_init_opts|rank|port|multiprocessing"
)


def run_settings(opt: Opt, method: type[Settings]) -> dict[str, Any]:
    """The settings that make two runs the same run."""
    free = method.names(Role.REPLY, Role.MACHINE)
    return {key: value for key, value in opt.items() if not (key in free or _FREE.fullmatch(key))}


def carried_over(stored: Opt, method: type[Settings]) -> Opt:
    """What a run takes from a .opt file that ParlAI finds in its place, under its own flags.

    A new run takes nothing. A resumed one keeps its decoding, but not a calibration, which
    belongs to the weights that it was made for.
    """
    kept = set(method.names(Role.REPLY)) - {"answerable_threshold"} if stored["is_resumed"] else ()
    return Opt({key: stored[key] for key in kept if key in stored})


def default_model_file(opt: Opt) -> str:
    name = re.sub(r"\W+", "_", f"{opt['task']} {opt['model']}".replace("cdg_parlai:", ""))
    return str(Path("models", name, "model"))


def saved_progress(opt: Opt, settings: dict[str, Any], data: str) -> dict[str, Any] | None:
    """The training loop's state to resume from, or None to start afresh.

    data: the digest of the task's examples as they are now.
    """
    model, checkpoint = Path(opt["model_file"]), Path(opt["model_file"] + ".checkpoint")
    advice = "choose another --model-file, with --init-model to build on this one"
    if not (checkpoint.exists() and opt["load_from_checkpoint"]):
        for file in (model, checkpoint):
            if file.exists():
                raise CdgError(f"{file} exists and is not being resumed; {advice}")
        return None
    training = Checkpoint.load(checkpoint).training
    if training is None:
        raise CdgError(f"{checkpoint} holds no training state; {advice}")
    now = dict(settings)
    if training["loop"]["counters"]["best_valid"] is None:
        del now["validation_metric"]  # it has chosen nothing yet, and may have been mistyped
    changes = [
        f"{flag(key)} was {old} and is now {now[key]}"
        for key, old in training["loop"]["settings"].items()
        if now.get(key, old) != old
    ]
    if changes:
        raise CdgError(
            f"{model} belongs to a run with other settings: {'; '.join(changes)}. "
            f"Put them back to resume it, or {advice}"
        )
    if training["loop"]["data"] not in (None, data):
        raise CdgError(
            f"{opt.get('cdg_file') or 'the data of ' + opt['task']} has changed since {model} was "
            "trained on it. To train afresh, choose another --model-file; to build on this "
            f"model, add --init-model {model} as well"
        )
    logging.info(f"resuming {checkpoint} after step {training['loop']['counters']['_train_steps']}")
    return training["loop"]
