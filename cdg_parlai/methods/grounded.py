"""Generators that read a passage before the history."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from torch import Tensor

from cdg_parlai.core.attributes import Schema
from cdg_parlai.core.errors import CdgError
from cdg_parlai.core.settings import INPUT, SETUP, WEIGHTS, Setting, at_least
from cdg_parlai.engine import int8
from cdg_parlai.engine.backbones.adapter import Adapter
from cdg_parlai.engine.backbones.backbone import Backbone
from cdg_parlai.engine.checkpoint import Checkpoint
from cdg_parlai.engine.layout import Segment
from cdg_parlai.engine.text.vocabulary import Vocabulary
from cdg_parlai.methods.generator import Generator, GeneratorMethod, Turn, pack
from cdg_parlai.methods.method import AdapterSettings

EMBEDDING_MODEL = "sentence-transformers/all-MiniLM-L6-v2"

_MARKERS = 3  # the pause after the passage, and two controls
_LEAST_RESERVE = 8  # tokens, for those and the format's own


class Grounded(Generator):
    def __init__(self, backbone: Backbone, vocabulary: Vocabulary, adapter: Adapter | None) -> None:
        super().__init__(backbone, vocabulary)
        self.adapter = adapter

    @property
    def room(self) -> int:
        """The tokens that a passage, a history and a reply may take together."""
        reserve = len(self.vocabulary.start) + _MARKERS + len(self.vocabulary.cue)
        return self.backbone.window - max(reserve, _LEAST_RESERVE)

    def contexts(self, turns: Sequence[Turn]) -> list[Segment]:
        """Each turn to the end of its history. Turns on one passage share it."""
        embed, pause = self.backbone.embed, self.vocabulary.pause
        root = Segment(embed(self.vocabulary.start))
        passages = {
            knowledge: root.then(embed([*knowledge, pause]))
            for knowledge in dict.fromkeys(turn.knowledge for turn in turns)
        }
        return [passages[turn.knowledge].then(self.embed_history(turn)) for turn in turns]

    def embed_history(self, turn: Turn) -> Tensor:
        return self.backbone.embed(turn.history)

    def cued(self, context: Segment) -> Segment:
        return context.then(self.backbone.embed(self.vocabulary.cue))

    @staticmethod
    def runs(turns: Sequence[Turn], max_tokens: int) -> Iterator[slice]:
        """A turn on its neighbour's passage adds only its own tokens."""
        before = [None, *(turn.knowledge for turn in turns)]
        sizes = [
            len(turn.history) + len(turn.reply) + len(turn.knowledge) * (turn.knowledge != previous)
            for turn, previous in zip(turns, before, strict=False)
        ]
        return pack(sizes, max_tokens)


@dataclass(frozen=True)
class GroundedMethod(AdapterSettings, GeneratorMethod):
    NEEDS, LEARNS_ATTRIBUTES = "knowledge", False

    text_truncate: int = 96
    knowledge_file: str | None = Setting(None, SETUP).means(
        "For turns that bring no knowledge: a document, or a folder of them."
    )
    embedding_model: str = Setting(EMBEDDING_MODEL, SETUP, kept=True).means(
        "Searches by meaning: a Hugging Face name, a folder, or none."
    )
    reranking_model: str = Setting("cross-encoder/ms-marco-MiniLM-L6-v2", SETUP, kept=True).means(
        "Sorts what the search found: a Hugging Face name, a folder, or none."
    )
    knowledge_truncate: int = Setting(512, INPUT, kept=True, within=at_least(1)).means(
        "The passage's budget in tokens, apart from the history's --text-truncate."
    )
    tuning: str = Setting("adapter", WEIGHTS, choices=("adapter", "full")).means(
        "Train a low-rank adapter, or the whole backbone as the paper does."
    )

    @property
    def tunes_backbone(self) -> bool:
        return self.tuning == "full"

    @property
    def reads_in_int8(self) -> bool:
        """Whether the reranker and the reader do."""
        return self.quantize != "none" and int8.IS_INSTALLED and self.device.type == "cpu"

    def known_attributes(self, checkpoint: Checkpoint | None) -> Schema:
        return Schema({})

    def adapter(self, backbone: Backbone) -> Adapter | None:
        return Adapter(backbone, self.adapter_rank) if self.tuning == "adapter" else None

    def reply_room(self, model: Grounded) -> int:
        left = model.room - self.knowledge_truncate - self.text_truncate
        return min(super().reply_room(model), max(1, left))

    def finish(self, model: Any, is_training: bool) -> None:
        if self.knowledge_truncate + self.text_truncate > (
            room := model.room - self.reply_limit(model)
        ):
            raise CdgError(
                f"--knowledge-truncate {self.knowledge_truncate} and --text-truncate "
                f"{self.text_truncate} should add up to at most {room} with this backbone"
            )
        super().finish(model, is_training)
