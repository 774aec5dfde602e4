"""Gives a command the task and the split that its model was trained on, unless it names others.

ParlAI takes them from the command line alone, and would score a model on its training examples.
"""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from parlai.core.build_data import modelzoo_path
from parlai.core.opt import Opt
from parlai.core.params import ParlaiParser

from cdg_parlai.compat.flags import given, is_training_script
from cdg_parlai.core.model_files import is_our_model
from cdg_parlai.core.settings import flag
from cdg_parlai.engine.checkpoint import Checkpoint

Task = Mapping[str, Any]  # "task", and the task's flags

TRAINING_ONLY = ("cdg_balance", "cdg_train_share", "cdg_written_replies")
_TEST_SETS = {"cdg_holdout", "cdg_test_file"}  # either excludes the other
_SPLIT = ("cdg_split", "cdg_split_seed", "cdg_valid_file", *sorted(_TEST_SETS))


def task_of(opt: Mapping[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in opt.items() if key == "task" or key.startswith("cdg_")}


def trained_task(opt: Opt) -> Task:
    """That of the model which `opt` loads, resumes or builds on."""
    model = opt.get("model_file")
    own = model and model + ".checkpoint" * is_training_script(opt)
    for name in filter(None, (own, opt.get("init_model"))):
        if is_our_model(path := modelzoo_path(opt.get("datapath"), name)):
            return Checkpoint.peek(path).data
    return {}


def default_to_trained_task(parser: ParlaiParser, partial_opt: Opt, only_first: bool) -> None:
    if partial_opt.get("task") is None and (task := trained_task(partial_opt).get("task")):
        task = task.partition(",")[0] if only_first else task
        parser.set_defaults(task=task)
        parser.add_task_args(task, partial_opt)


def adopt_first_task(opt: Opt, trained: Task) -> None:
    """For a command that learns of its models only after its flags are parsed."""
    if not opt["task"] and trained:
        opt["task"] = trained["task"].partition(",")[0]
        parser = ParlaiParser(add_parlai_args=False)
        parser.add_task_args(opt["task"], Opt())
        opt.update(task_of(vars(parser.parse_known_args([])[0])))
    opt.update(_inherited(opt, trained))


def other_split(opt: Opt, trained: Task) -> dict[str, str]:
    """For each flag that divides the model's data otherwise than its training did: how."""
    if not (_shares_a_task(opt, trained) and _shares_the_file(opt, trained)):
        return {}
    return {
        key: f"trained with {flag(key)} {trained[key]}, but the task now has {flag(key)} {opt[key]}"
        for key in _SPLIT
        if key in trained and opt.get(key, trained[key]) != trained[key]
    }


def _inherited(opt: Opt, trained: Task) -> dict[str, Any]:
    if not _shares_a_task(opt, trained):
        return {}
    own = {"task", *TRAINING_ONLY, *given(opt)}
    own |= _TEST_SETS if "cdg_test_file" in opt and own & _TEST_SETS else set()
    # Another file may be a renamed copy, and a seed suits any.
    keys = trained if _shares_the_file(opt, trained) else trained.keys() & {"cdg_split_seed"}
    return {key: trained[key] for key in keys if key in opt and key not in own}


def _shares_a_task(opt: Opt, trained: Task) -> bool:
    tasks = trained["task"].split(",") if trained else []
    return any(task in tasks for task in (opt.get("task") or "").split(","))


def _shares_the_file(opt: Opt, trained: Task) -> bool:
    names = {Path(each["cdg_file"]).name for each in (opt, trained) if each.get("cdg_file")}
    return len(names) < 2


def inherit_after_parsing() -> None:
    """Which flags were given is known only when ParlAI has parsed them all."""
    process_stock = ParlaiParser._process_args_to_opts

    def process(parser: ParlaiParser, *args: Any, **kwargs: Any) -> None:
        process_stock(parser, *args, **kwargs)
        if parser.opt.get("task"):
            parser.opt.update(_inherited(parser.opt, trained_task(parser.opt)))

    ParlaiParser._process_args_to_opts = process
