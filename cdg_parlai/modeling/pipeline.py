"""The fallback paper's pipeline: a separate classifier chooses the generator's control token."""

from collections.abc import Sequence

import torch
from torch import Tensor

from cdg_parlai.modeling.adapter import Adapter
from cdg_parlai.modeling.backbone import Backbone
from cdg_parlai.modeling.classifier import Classifier
from cdg_parlai.modeling.fallback import Fallback
from cdg_parlai.modeling.generator import Turn
from cdg_parlai.modeling.vocabulary import Vocabulary

# The encoder cuts the end of the longer text, which must never be the history's newest turn.
_HISTORY_TOKENS = 192


class Pipeline(Fallback):
    """The two share no weight, so each learns from its own part of the loss."""

    def __init__(
        self,
        backbone: Backbone,
        vocabulary: Vocabulary,
        adapter: Adapter | None,
        classifier: Classifier,
        answers_small_talk: bool,
    ) -> None:
        super().__init__(backbone, vocabulary, adapter, None, 0.5, answers_small_talk)
        del self.verdict_head
        self.classifier = classifier

    def train(self, mode: bool = True) -> "Pipeline":
        return super().train(False)  # the encoder's dropout stays off, as the generator's does

    @torch.no_grad()
    def answerable(self, turns: Sequence[Turn]) -> list[float]:
        return self.probabilities(turns, torch.empty(0))

    def verdict_logits(self, turns: Sequence[Turn], hidden: Tensor) -> Tensor:
        encode, decode = self.classifier.reading.encode, self.vocabulary.decode
        pairs = [encode(decode(t.history[-_HISTORY_TOKENS:]), decode(t.knowledge)) for t in turns]
        return self.classifier(pairs)[0]
