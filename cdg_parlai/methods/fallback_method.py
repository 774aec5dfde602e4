"""Fallback's settings, and those that it shares with any model that gives a verdict first."""

from dataclasses import dataclass, replace
from typing import TypeVar

from cdg_parlai.core.errors import CdgError
from cdg_parlai.core.settings import INPUT, REPLY, SETUP, TRAINING, WEIGHTS, Role, Setting, Settings
from cdg_parlai.methods.fallback import Fallback
from cdg_parlai.methods.generator import Parts
from cdg_parlai.methods.grounded import GroundedMethod
from cdg_parlai.methods.word_marks import WordMarks

_Method = TypeVar("_Method", bound="VerdictMethod")


@dataclass(frozen=True)
class VerdictSettings(Settings):
    passages: int = Setting(3, INPUT, kept=True, within=(1, 50)).means(
        "How many of the search's best passages the model reads, to answer from one."
    )
    control_decoding: str = Setting(
        "bottleneck", REPLY, kept=True, choices=("bottleneck", "unhindered")
    ).means("Choose the control token by the threshold, or sample it from the nucleus.")
    answerable_threshold: float = Setting(
        0.5, REPLY, kept=True, within=(0, 1), needs={"control_decoding": "bottleneck"}
    ).means("Answer only when answerable_prob is above this.")
    answer_small_talk: bool = Setting(True, REPLY, kept=True).means(
        "Always answer greetings and thanks. The paper leaves them to the model."
    )


@dataclass(frozen=True)
class VerdictMethod(VerdictSettings, GroundedMethod):
    NEEDS = "answerable"

    quote: bool = Setting(False, REPLY).means(
        "Answer with the passage's own words, and generate none."
    )
    fallback_text: str = Setting("", REPLY, kept=True).means(
        "Say exactly this in place of a generated fallback."
    )
    verdict_only: bool = Setting(False, REPLY).means(
        "Give answerable and answerable_prob with an empty text, to gate another bot."
    )

    def silent(self: _Method) -> _Method:
        return replace(self, verdict_only=True)

    def resolved(self: _Method, is_training: bool) -> _Method:
        settings = super().resolved(is_training)
        return replace(settings, verdict_only=False) if is_training else settings

    def calibration(self) -> dict[str, object]:
        """The threshold, and the kept settings without which it would mean something else."""
        read = set(self.names(Role.INPUT)) & set(self.kept()) - {"label_truncate"}
        return {name: getattr(self, name) for name in sorted({*VerdictSettings.rules(), *read})}


@dataclass(frozen=True)
class FallbackMethod(VerdictMethod):
    NAME = "fallback"

    word_marks: bool = Setting(True, WEIGHTS).means(
        "Show the model which of the history's words the passage has. The paper does not."
    )
    control_loss_share: float = Setting(0.5, TRAINING, within=(0, 1), choices=(-1,)).means(
        "The control token's share of the loss. -1 counts it as one token, as the paper does."
    )
    style_model: str | None = Setting(None, SETUP).means(
        "A dcg model on the same backbone, which adds a remark that shows --attributes."
    )

    def resolved(self, is_training: bool) -> "FallbackMethod":
        if self.style_model and is_training:
            raise CdgError("--style-model is for a trained model; leave it out of training")
        return super().resolved(is_training)

    def build(self, parts: Parts) -> Fallback:
        backbone, vocabulary, _ = parts
        adapter = self.adapter(backbone)
        share = None if self.control_loss_share == -1 else self.control_loss_share
        marks = WordMarks(backbone, vocabulary) if self.word_marks else None
        return Fallback(backbone, vocabulary, adapter, marks, share)
