"""The base of the repliers that run one of our own models."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import torch

from cdg_parlai.core.attributes import Attributes, Schema
from cdg_parlai.core.exchange import Reply, Request
from cdg_parlai.engine.hardware import explaining_lack_of_memory
from cdg_parlai.methods.generator import Generator, GeneratorMethod, Turn
from cdg_parlai.replying.writer import Writer


@dataclass(frozen=True, kw_only=True)
class Speaker(ABC):
    """Its stages are its fields, so `dataclasses.replace` swaps one.

    settings: those that it was loaded with. `settings.changed(...)` gives others for a call.
    """

    model: Generator
    settings: GeneratorMethod
    schema: Schema  # the attributes that a request may ask for
    write: Writer

    def __post_init__(self) -> None:
        self.schema.asked(self.settings.attributes, {})  # a mistyped flag fails now

    def reply(self, requests: Sequence[Request], settings: Any = None) -> list[Reply]:
        settings = settings or self.settings
        with torch.no_grad(), explaining_lack_of_memory(self.model.backbone.device):
            return self._reply(self.prepare(requests, settings), settings) if requests else []

    def prepare(self, requests: Sequence[Request], settings: Any) -> list[Request]:
        """Settle what the model is to read. Doing so again changes nothing."""
        newest = slice(-settings.history_size if settings.history_size > 0 else 0, None)
        return [
            replace(each, history=each.history[newest], attributes=self.attributes(each, settings))
            for each in requests
        ]

    def attributes(self, request: Request, settings: GeneratorMethod) -> Attributes:
        return self.schema.asked(settings.attributes, request.attributes)

    @abstractmethod
    def turn(self, request: Request, settings: Any) -> Turn:
        """A prepared request as tokens. Training reads the same."""

    @abstractmethod
    def _reply(self, requests: Sequence[Request], settings: Any) -> list[Reply]: ...
