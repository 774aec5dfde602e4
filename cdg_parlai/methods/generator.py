"""What every method that writes replies has in common."""

from abc import abstractmethod
from collections.abc import Callable, Iterator, Sequence
from copy import copy
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, NamedTuple, TypeVar, cast

from torch import Tensor

from cdg_parlai.core.attributes import Attributes, Schema
from cdg_parlai.core.errors import CdgError
from cdg_parlai.core.settings import INPUT, MACHINE, WEIGHTS, Setting, at_least
from cdg_parlai.engine import int8
from cdg_parlai.engine.backbones.adapter import Adapter
from cdg_parlai.engine.backbones.backbone import Backbone, Stepper
from cdg_parlai.engine.backbones.causal import load_backbone, load_vocabulary, natural_turn_format
from cdg_parlai.engine.backbones.transformer import Transformer
from cdg_parlai.engine.decoding.decoder import DecodingSettings
from cdg_parlai.engine.hardware import release_freed_memory
from cdg_parlai.engine.likelihood import SpanScore
from cdg_parlai.engine.text.vocabulary import ChatVocabulary, Vocabulary
from cdg_parlai.methods.method import Method, Model

_Method = TypeVar("_Method", bound="GeneratorMethod")
_Generator = TypeVar("_Generator", bound="Generator")


@dataclass(frozen=True)
class Turn:
    """A tokenized turn. A whole reply ends with the end token.

    Its `repr` seeds training's draws, so a change to that would derail every stored run.
    """

    history: Sequence[int]
    reply: Sequence[int] = ()
    attributes: Attributes = field(default_factory=dict)
    pseudo: Sequence[Attributes] = ()
    knowledge: tuple[int, ...] = ()
    answerable: bool = True  # the gold label, for scoring the reply and never for writing one
    is_small_talk: bool = False


@dataclass(frozen=True)
class Pass:
    """What one forward pass found for some consecutive turns of a batch."""

    loss: Tensor  # their share of the batch's loss
    replies: list[SpanScore]  # may be empty in training
    metrics: dict[str, list[float | None]]


class Generator(Model):
    def __init__(self, backbone: Backbone, vocabulary: Vocabulary) -> None:
        super().__init__()
        self.backbone, self.vocabulary = backbone, vocabulary
        self.adapter: Adapter | None = None

    @abstractmethod
    def passes(self, turns: Sequence[Turn], max_tokens: int) -> Iterator[Pass]:
        """Score a batch about `max_tokens` at a time, so that its size does not set the memory."""

    def reply_tokens(self, text: str) -> list[int]:
        return self.vocabulary.whole_turn(text)


class Parts(NamedTuple):
    """What a method builds its model from."""

    backbone: Backbone
    vocabulary: Vocabulary
    schema: Schema


@dataclass(frozen=True)
class GeneratorMethod(DecodingSettings, Method):
    REUSES_PROMPTS: ClassVar[bool] = True
    REACHES_INSIDE: ClassVar[bool] = False  # the forward pass, which must then be its own
    PREFERS_INT8: ClassVar[bool] = False

    turn_format: str = Setting("auto", WEIGHTS, choices=("auto", "speakers", "eos", "chat")).means(
        "Write turns as A: and B: lines, end each with the end token, or use the backbone's chat "
        "template. auto is eos for DialoGPT, chat for an instruct model, and else speakers."
    )
    system_message: str = Setting("", INPUT, kept=True, needs={"turn_format": "chat"}).means(
        "In the chat format, it replaces the template's own."
    )
    text_truncate: int = Setting(400, INPUT, kept=True, within=at_least(1)).means(
        "The history's most tokens."
    )
    history_size: int = Setting(-1, INPUT, kept=True).means("The history's most turns.")
    quantize: str = Setting("auto", MACHINE, choices=("auto", "none", "int8")).means(
        "int8 is faster on a CPU, and cannot train. auto uses it for a steered model, and for the "
        "documents bot's reranker and reader, unless --dtype is given."
    )

    @property
    def tunes_backbone(self) -> bool:
        return False

    def silent(self: _Method) -> _Method | None:
        """Settings under which a reply has all its fields but a text, if it has any others."""
        return None

    def resolved(self: _Method, is_training: bool) -> _Method:
        settings, needs_fp32 = super().resolved(is_training), self.dtype not in ("auto", "fp32")
        if self.quantize == "int8" and (is_training or needs_fp32):
            raise CdgError("--quantize int8 is for a trained model, and needs --dtype fp32")
        if self.tunes_backbone and needs_fp32:
            raise CdgError(f"--dtype {self.dtype} cannot hold a fully tuned backbone; use fp32")
        is_exact = is_training or self.dtype != "auto" or self.REACHES_INSIDE
        is_offered = int8.IS_INSTALLED and self.device.type == "cpu"
        if self.quantize == "auto" and (is_exact or not is_offered):
            settings = replace(settings, quantize="none")
        if self.quantize == "int8" or self.tunes_backbone:
            settings = replace(settings, dtype="fp32")
        if self.turn_format == "auto":
            settings = replace(settings, turn_format=natural_turn_format(settings.backbone))
        return settings

    def create(
        self,
        schema: Schema,
        tokenization: int,
        build: Callable[[Parts], Generator] | None = None,
        loaded: tuple[Backbone, str] | None = None,
    ) -> Generator:
        """loaded: a backbone that is in memory already, and its fingerprint."""
        vocabulary = load_vocabulary(
            self.backbone, self.turn_format, self.system_message, tokenization
        )
        backbone, fingerprint = loaded or load_backbone(self.backbone, self.precision, tokenization)
        if self.tunes_backbone:
            backbone.unfreeze()
        model = (build or self.build)(Parts(backbone, vocabulary, schema))
        model.fingerprint = fingerprint + vars(model).get("fingerprint", "")
        return model

    @abstractmethod
    def build(self, parts: Parts) -> Generator: ...

    def instructed(self, model: _Generator) -> _Generator:
        """The model under this call's system message. A copy shares all its weights."""
        own = model.vocabulary
        if not isinstance(own, ChatVocabulary) or self.system_message in ("", own.system_message):
            return model
        other = copy(model)
        other.vocabulary = own.instructed(self.system_message)
        if (size := len(other.vocabulary.start)) > (most := model.backbone.window // 4):
            raise CdgError(f"the system message takes {size} tokens, and this model allows {most}")
        return other

    def reply_room(self, model: Any) -> int:
        """A quarter of the window, so that a large --truncate leaves room for the history."""
        return model.backbone.window // 4

    def reply_limit(self, model: Generator) -> int:
        return min(self.label_truncate, model.backbone.window // 4)

    def finish(self, model: Generator, is_training: bool) -> None:
        if model.adapter and not is_training:
            model.adapter.merge()
        if self._runs_in_int8(model.backbone):
            from cdg_parlai.engine.int8.backbone import Int8Transformer

            model.backbone = Int8Transformer(cast(Transformer, model.backbone))
            release_freed_memory()
        elif self.REUSES_PROMPTS and not is_training:
            model.backbone.remember_prompts()
        model.backbone.pack()

    def arithmetic(self, model: Generator) -> dict[str, str]:
        """The flags that say how a finished model computes."""
        dtype = str(self.precision).removeprefix("torch.")
        return {"--dtype": dtype, "--quantize": "int8" if model.backbone.IS_INT8 else "none"}

    def _runs_in_int8(self, backbone: Backbone) -> bool:
        needs = {
            "a CPU; leave it out, or add --no-cuda": self.device.type == "cpu",
            "a backbone of the GPT-2, Llama or Qwen family": isinstance(backbone, Transformer),
            "two packages: pip install onnx onnxruntime": int8.IS_INSTALLED,
        }
        lacking = [need for need, is_met in needs.items() if not is_met]
        if self.quantize == "int8" and lacking:
            raise CdgError(f"--quantize int8 needs {lacking[0]}")
        is_preferred = self.quantize == "auto" and self.PREFERS_INT8
        return self.quantize == "int8" or (is_preferred and not lacking)


@dataclass(frozen=True)
class SteeringMethod(GeneratorMethod):
    """One whose replies are to show attributes."""

    PREFERS_INT8 = True

    @abstractmethod
    def start(self, model: Any, turns: Sequence[Turn]) -> Stepper:
        """Begin each turn's reply."""


def pack(sizes: Sequence[int], max_size: int) -> Iterator[slice]:
    """Cut items into runs of at most `max_size` in all. A larger item stands alone."""
    start = total = 0
    for index, size in enumerate(sizes):
        if total + size > max_size and index > start:
            yield slice(start, index)
            start, total = index, 0
        total += size
    yield slice(start, len(sizes))
