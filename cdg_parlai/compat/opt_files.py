"""Keeps ParlAI from unpickling a `.opt` file, as it does with any that is not text."""

import json
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import Any

from cdg_parlai.errors import CdgError

MODEL_FORMAT = "cdg_parlai checkpoint"

_is_our_command = ContextVar("is_our_command", default=False)


@contextmanager
def never_unpickling() -> Iterator[None]:
    """Outside this, only the files beside our own models are guarded."""
    token = _is_our_command.set(True)
    try:
        yield
    finally:
        _is_our_command.reset(token)


def is_our_model(path: str | Path) -> bool:
    """Told from the file's first bytes, which are not unpickled."""
    try:
        with zipfile.ZipFile(path) as archive:
            name = next(name for name in archive.namelist() if name.endswith("/data.pkl"))
            with archive.open(name) as content:
                return MODEL_FORMAT.encode() in content.read(100)
    except (OSError, zipfile.BadZipFile, StopIteration):
        return False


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
