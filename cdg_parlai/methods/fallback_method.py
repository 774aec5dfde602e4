"""Fallback's settings, and those that it shares with any model that gives a verdict first."""

from dataclasses import dataclass, replace
from typing import TypeVar

from cdg_parlai.core.attributes import Schema
from cdg_parlai.core.errors import CdgError
from cdg_parlai.core.settings import Role, Settings, setting
from cdg_parlai.engine.backbones.backbone import Backbone
from cdg_parlai.engine.text.vocabulary import Vocabulary
from cdg_parlai.methods.fallback import Fallback
from cdg_parlai.methods.grounded import GroundedMethod
from cdg_parlai.methods.word_marks import WordMarks

_Method = TypeVar("_Method", bound="VerdictMethod")


@dataclass(frozen=True)
class VerdictSettings(Settings):
    passages: int = setting(
        3,
        Role.INPUT,
        "How many of the search's best passages the model reads, to answer from one.",
        kept=True,
        within=(1, 50),
    )
    control_decoding: str = setting(
        "bottleneck",
        Role.REPLY,
        "Choose the control token by the threshold, or sample it from the nucleus.",
        kept=True,
        choices=("bottleneck", "unhindered"),
    )
    answerable_threshold: float = setting(
        0.5,
        Role.REPLY,
        "Answer only when answerable_prob is above this.",
        kept=True,
        within=(0, 1),
        needs={"control_decoding": "bottleneck"},
    )
    answer_small_talk: bool = setting(
        True,
        Role.REPLY,
        "Always answer greetings and thanks. The paper leaves them to the model.",
        kept=True,
    )


@dataclass(frozen=True)
class VerdictMethod(VerdictSettings, GroundedMethod):
    NEEDS = "answerable"

    quote: bool = setting(
        False, Role.REPLY, "Answer with the passage's own words, and generate none."
    )
    fallback_text: str = setting(
        "", Role.REPLY, "Say exactly this in place of a generated fallback.", kept=True
    )
    verdict_only: bool = setting(
        False,
        Role.REPLY,
        "Give answerable and answerable_prob with an empty text, to gate another bot.",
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

    word_marks: bool = setting(
        True,
        Role.WEIGHTS,
        "Show the model which of the history's words the passage has. The paper does not.",
    )
    control_loss_share: float = setting(
        0.5,
        Role.TRAINING,
        "The control token's share of the loss. -1 counts it as one token, as the paper does.",
        within=(0, 1),
        choices=(-1,),
    )
    style_model: str | None = setting(
        None,
        Role.SETUP,
        "A dcg model on the same backbone, which adds a remark that shows --attributes.",
    )

    def resolved(self, is_training: bool) -> "FallbackMethod":
        if self.style_model and is_training:
            raise CdgError("--style-model is for a trained model; leave it out of training")
        return super().resolved(is_training)

    def build(self, backbone: Backbone, vocabulary: Vocabulary, schema: Schema) -> Fallback:
        adapter = self.adapter(backbone)
        share = None if self.control_loss_share == -1 else self.control_loss_share
        marks = WordMarks(backbone, vocabulary) if self.word_marks else None
        return Fallback(backbone, vocabulary, adapter, marks, share)
