"""Imports Mephisto 1.1.1, and works around its age. Import this before Mephisto."""

import dataclasses
import logging
from importlib import import_module
from typing import Any
from unittest import mock

_dataclass = dataclasses.dataclass


def _hashable_dataclass(cls: type | None = None, /, **settings: Any) -> Any:
    """Python 3.11 refuses an unhashable default, and these configs are each other's defaults."""
    if cls is None:
        return lambda cls: _hashable_dataclass(cls, **settings)
    made: Any = _dataclass(cls, **settings)
    if cls.__module__.startswith(("mephisto.", "parlai.crowdsourcing.")):
        made.__hash__ = object.__hash__
    return made


logging.basicConfig(level=logging.WARNING)  # or Mephisto would show every library's notices
with mock.patch("dataclasses.dataclass", _hashable_dataclass):
    import_module("mephisto")
    import_module("parlai.crowdsourcing.utils.mturk")
