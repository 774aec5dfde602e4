"""Fallback's settings, and those that it shares with any model that gives a verdict first."""

import os
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypeVar

from cdg_parlai.core.errors import CdgError
from cdg_parlai.core.settings import INPUT, REPLY, SETUP, TRAINING, WEIGHTS, Role, Setting, Settings
from cdg_parlai.methods.fallback import Fallback
from cdg_parlai.methods.generator import Parts
from cdg_parlai.methods.grounded import GroundedMethod
from cdg_parlai.methods.word_marks import WordMarks

ENTAILMENT_MODEL = "cross-encoder/nli-deberta-v3-xsmall"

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

    quote: bool = Setting(False, REPLY).means("Answer with the whole passage.")
    fallback_text: str = Setting("", REPLY, kept=True).means(
        "Say exactly this in place of a refusal."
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
        read |= {"embedding_model", "reranking_model"}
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
    verdict: str = Setting(
        "control_token", SETUP, kept=True, choices=("control_token", "reader")
    ).means("What judges a passage: this model's control token, or --reader-model.")
    reader_model: str = Setting("zoo:cdg_parlai/reader/model", SETUP, kept=True).means(
        "A reader model. It finds the sentence that answers, and may give the verdict."
    )
    reader_backbone: str = Setting("auto", SETUP).means("A folder with the reader's backbone.")
    wording: str = Setting(
        "evidence", SETUP, kept=True, choices=("evidence", "checked", "unchecked")
    ).means(
        "Answer with the passage's own sentences; with this model's words if they pass a check; "
        "or with its words whatever they are, as in the paper."
    )
    wording_model: str | None = Setting(None, SETUP).means(
        "An instruct model, or an OpenAI-compatible address, that rewords the evidence in "
        "--attributes. Its words are checked."
    )
    wording_name: str = Setting("", SETUP).means("Which model to ask at that address.")
    entailment_model: str = Setting(ENTAILMENT_MODEL, SETUP).means(
        "It checks generated wording: a Hugging Face name or a folder."
    )
    contact: str = Setting("", SETUP).means(
        "How to reach a person, as a sentence. It closes each refusal and hand-off."
    )
    pins: str | None = Setting(None, SETUP).means(
        "A CSV of pinned answers and hand-off topics. For the documents NAME it is NAME.pins.csv."
    )

    @property
    def pins_file(self) -> Path | None:
        if not self.knowledge_file:
            return Path(self.pins).expanduser() if self.pins else None
        documents = Path(os.path.normpath(Path(self.knowledge_file).expanduser().absolute()))
        return Path(self.pins or f"{documents}.pins.csv").expanduser()

    def resolved(self, is_training: bool) -> "FallbackMethod":
        if self.style_model and is_training:
            raise CdgError("--style-model is for a trained model; leave it out of training")
        if self.wording_model and self.wording == "unchecked":
            raise CdgError("the words of --wording-model are always checked; add --wording checked")
        return super().resolved(is_training)

    def calibration(self) -> dict[str, object]:
        names = ("verdict", "reader_model", "wording")
        return super().calibration() | {name: getattr(self, name) for name in names}

    def build(self, parts: Parts) -> Fallback:
        backbone, vocabulary, _ = parts
        adapter = self.adapter(backbone)
        share = None if self.control_loss_share == -1 else self.control_loss_share
        marks = WordMarks(backbone, vocabulary) if self.word_marks else None
        return Fallback(backbone, vocabulary, adapter, marks, share)
