"""What every method has: settings that build its model, and weights of which a part is saved."""

import logging
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sized
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, ClassVar, TypeVar

import torch
from torch import Tensor, nn

from cdg_parlai.core.attributes import Schema
from cdg_parlai.core.errors import CdgError
from cdg_parlai.core.settings import (
    INPUT,
    MACHINE,
    SETUP,
    WEIGHTS,
    Setting,
    Settings,
    at_least,
    flag,
)
from cdg_parlai.engine.checkpoint import Checkpoint
from cdg_parlai.engine.hardware import DTYPES, choose_device, choose_dtype
from cdg_parlai.engine.text.vocabulary import REVISION

_Method = TypeVar("_Method", bound="Method")


class Tuned(nn.Module):
    def trained_weights(self) -> dict[str, Tensor]:
        return {name: weight for name, weight in self.named_parameters() if weight.requires_grad}


class Model(Tuned, ABC):
    """A method's whole model. `Method.load` sets these."""

    schema: Schema
    fingerprint: str  # of the backbone's weights
    tokenization: int

    @abstractmethod
    def reply_tokens(self, text: str) -> Sized:
        """A training reply's tokens, before any cut."""

    def restore(self, checkpoint: Checkpoint, path: str, backbone: str) -> None:
        if checkpoint.backbone_fingerprint != self.fingerprint:
            raise CdgError(
                f"{path} was trained on the backbone {checkpoint.architecture['backbone']}, and "
                f"{backbone} has other weights; pass --backbone a copy of the former"
            )
        if _shapes(self.trained_weights()) != _shapes(checkpoint.weights):
            is_grown = checkpoint.attributes != self.schema.values
            problem = "has weights for other values; train a new model"
            raise CdgError(
                f"{path} {problem if is_grown else 'is damaged: its weights do not fit'}"
            )
        self.load_state_dict(checkpoint.weights, strict=False)


@dataclass(frozen=True)
class Method(Settings, ABC):
    """A method's settings, which know how to build its model."""

    NAME: ClassVar[str]
    NEEDS: ClassVar[str | None] = None  # a field that its training examples must have
    LEARNS_ATTRIBUTES: ClassVar[bool] = True

    backbone: str = Setting("HuggingFaceTB/SmolLM2-135M", WEIGHTS).means(
        "The pretrained model: a Hugging Face name or a folder."
    )
    attributes: str = Setting("", INPUT).means(
        'What replies should have, as in "emotion=happiness,act=question". '
        "Separate a persona's sentences with |. A turn's own attributes override these."
    )
    label_truncate: int = Setting(64, INPUT, kept=True, within=at_least(1)).means(
        "A reply's most tokens."
    )
    seed: int = Setting(42, SETUP).means("Seeds training and sampling.")
    dtype: str = Setting("auto", MACHINE, choices=("auto", *DTYPES)).means(
        "The backbone's precision. auto is bf16 where the hardware has it, else fp32."
    )
    no_cuda: bool = Setting(False, MACHINE).means("Run on the CPU.")
    gpu: int = Setting(-1, MACHINE).means("Which GPU to run on.")
    tokens_per_pass: int = Setting(2048, MACHINE).means(
        "Score a batch about this many tokens at a time. It sets memory, not results."
    )
    gradient_checkpointing: bool = Setting(False, MACHINE).means(
        "Train in less memory and more time, by computing each layer twice."
    )

    @property
    def device(self) -> torch.device:
        return choose_device(not self.no_cuda, self.gpu)

    @property
    def precision(self) -> torch.dtype:
        return choose_dtype(self.dtype, self.device)

    def resolved(self: _Method, is_training: bool) -> _Method:
        """With all that was left open worked out, and checked against the rest."""
        models = {k: v for k, v in vars(self).items() if v and k.endswith(("backbone", "_model"))}
        paths = {name: Path(value).expanduser() for name, value in models.items()}
        local: dict[str, Any] = {k: str(p.resolve()) for k, p in paths.items() if p.exists()}
        return replace(self, **local)

    def known_attributes(self, checkpoint: Checkpoint | None) -> Schema:
        return Schema(checkpoint.attributes if checkpoint else {}, not self.LEARNS_ATTRIBUTES)

    def load(
        self, schema: Schema, checkpoint: Checkpoint | None, path: str | None, **how: Any
    ) -> Model:
        """The model on its device, with the checkpoint's weights or else with seeded ones."""
        if DTYPES.get(self.dtype, self.precision) != self.precision:
            notice = f"{self.device} lacks --dtype {self.dtype}, so fp32 is used"
            logging.getLogger(__name__).warning(notice)
        tokenization = checkpoint.tokenization if checkpoint else REVISION
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(self.seed)
            model = self.create(schema, tokenization, **how).to(self.device).eval()
        model.schema, model.tokenization = schema, tokenization
        if checkpoint:
            model.restore(checkpoint, str(path), self.backbone)
        return model

    @abstractmethod
    def create(self, schema: Schema, tokenization: int) -> Model:
        """An untrained model, with its fingerprint."""

    @abstractmethod
    def reply_room(self, model: Any) -> int:
        """The most that --label-truncate can be."""

    def finish(self, model: Any, is_training: bool) -> None:
        """Get a loaded model ready to run under these settings."""


@dataclass(frozen=True)
class AdapterSettings(Settings):
    adapter_rank: int = Setting(8, WEIGHTS, within=at_least(1), needs={"tuning": "adapter"}).means(
        "The adapter's rank."
    )


def trained_architecture(
    checkpoint: Checkpoint, path: str, given: Mapping[str, Any]
) -> dict[str, Any]:
    """The settings that the weights were trained with. Only a backbone's location may change."""
    own = {key: given[key] for key in checkpoint.architecture if given.get(key, "auto") != "auto"}
    for key, value in own.items():
        if not _is_backbone(key) and value != (trained := checkpoint.architecture[key]):
            raise CdgError(
                f"{path} was trained with {flag(key)} {trained}, not {value}; leave the flag out"
            )
    return checkpoint.architecture | own


def _is_backbone(name: str) -> bool:
    return name.endswith("backbone")


def _shapes(weights: dict[str, Tensor]) -> dict[str, torch.Size]:
    return {name: weight.shape for name, weight in weights.items()}
