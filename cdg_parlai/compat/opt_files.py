"""Keeps ParlAI from unpickling a `.opt` file, as it does with any that is not text."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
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
        if _is_our_command.get() or is_our_model(str(optfile).removesuffix(".opt")):
            _check_json(optfile)
        return load_stock(cls, optfile)

    opt_class.load = classmethod(load)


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
