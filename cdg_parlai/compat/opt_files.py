"""Checks a `.opt` file before ParlAI reads it. ParlAI would unpickle any that is not text."""

import json
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from cdg_parlai.core.errors import CdgError
from cdg_parlai.core.model_files import is_our_model

_is_our_command = ContextVar("is_our_command", default=False)


@contextmanager
def never_unpickling() -> Iterator[None]:
    """Outside this, only the files beside our own models are guarded."""
    token = _is_our_command.set(True)
    try:
        yield
    finally:
        _is_our_command.reset(token)


def guard(opt_class: Any) -> None:
    load_stock = opt_class.load.__func__

    def load(cls: Any, optfile: str) -> Any:
        model = str(optfile).removesuffix(".opt")
        if (is_ours := is_our_model(model)) or _is_our_command.get():
            _check_json(optfile)
        opt = load_stock(cls, optfile)
        if is_ours:
            check_module(model, opt.get("model"))
        return opt

    opt_class.load = classmethod(load)


def check_module(model: str, agent: object) -> None:
    """Says so if a model's agent is in a module that is missing. It imports nothing."""
    module, _, member = str(agent).partition(":")
    package = module.partition(".")[0]
    if member and package not in sys.modules and not (package and find_spec(package)):
        raise CdgError(
            f"{model} needs the module {module}, which holds its agent {member}; put that "
            "module's folder on PYTHONPATH"
        )


def _check_json(optfile: str) -> None:
    try:
        if isinstance(json.loads(Path(optfile).read_text(encoding="utf-8")), dict):
            return
    except ValueError:
        pass
    raise CdgError(
        f"{optfile} should be a JSON object in UTF-8, and is not loaded since a pickle could run "
        "code; restore it from a copy"
    )
