"""Attribute predictors that steer an untouched backbone, as FUDGE's and PPLM's do."""

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from typing import ClassVar

import torch
from torch import Tensor, nn
from torch.nn.functional import layer_norm, logsigmoid

from cdg_parlai.core.attributes import Attributes, Schema, Value
from cdg_parlai.engine.backbones.backbone import Backbone
from cdg_parlai.engine.layout import Segment
from cdg_parlai.engine.likelihood import Span, SpanScore, score_spans
from cdg_parlai.engine.text.vocabulary import Vocabulary
from cdg_parlai.engine.workers import batch_total
from cdg_parlai.methods.baselines.untouched import Untouched
from cdg_parlai.methods.generator import Pass, Turn, pack
from cdg_parlai.methods.prompts import Conditioner


class Steered(Untouched):
    """The backbone never sees the attributes. Each has a linear head on `features` numbers.

    A discrete value's probability is a softmax over its values. Free text is matched, as its
    mean embedding, and is learnt against the text of the turn before.
    """

    LEARNS_FROM_STATES: ClassVar[bool]  # if not, training never runs the backbone

    def __init__(
        self, backbone: Backbone, vocabulary: Vocabulary, schema: Schema, features: int
    ) -> None:
        super().__init__(backbone, vocabulary)
        self._words = Conditioner(vocabulary)
        self.values = schema.values
        sizes = (len(values) if values else backbone.width for values in self.values.values())
        self.heads = nn.ModuleList(nn.Linear(features, size) for size in sizes)

    @abstractmethod
    def features(self, turns: Sequence[Turn], replies: Sequence[SpanScore]) -> list[Tensor]:
        """What the heads learn from each turn: (examples, features)."""

    def learnt(self, attributes: Attributes) -> Attributes:
        return attributes

    def log_prob(self, features: Tensor, attributes: Attributes) -> Tensor:
        """That a reply has all of `attributes`: (..., features) to (...)."""
        total = features.new_zeros(features.shape[:-1])
        for name, value in attributes.items():
            if values := self.values[name]:
                log_probs = self._head(name, features).log_softmax(dim=-1)
                total = total + log_probs[..., values.index(str(value))]
            else:
                total = total + logsigmoid(self._match(features, name, value))
        return total

    def passes(self, turns: Sequence[Turn], max_tokens: int) -> Iterator[Pass]:
        count = batch_total(len(turns), self.backbone.device)
        before = [*turns[-1:], *turns[:-1]]
        for run in pack([len(turn.history) + len(turn.reply) for turn in turns], max_tokens):
            replies = self._read(turns[run]) if self.LEARNS_FROM_STATES or not self.training else []
            found = zip(self.features(turns[run], replies), turns[run], before[run], strict=True)
            losses = torch.stack([self._loss(f, a.attributes, b.attributes) for f, a, b in found])
            yield Pass(losses.sum() / count, replies, {"predictor_loss": losses.tolist()})

    @torch.no_grad()
    def _read(self, turns: Sequence[Turn]) -> list[SpanScore]:
        contexts = [(Segment(self.context(turn, len(turn.reply))), turn.reply) for turn in turns]
        return score_spans(self.backbone, [Span.after(*each, self.backbone) for each in contexts])

    def _loss(self, features: Tensor, gold: Attributes, other: Attributes) -> Tensor:
        log_probs = self.log_prob(features, self.learnt(gold))
        for name, value in self.learnt(other).items():
            if not self.values[name] and value != gold.get(name):
                log_probs = log_probs + logsigmoid(-self._match(features, name, value))
        return -log_probs.mean()

    def _head(self, name: str, features: Tensor) -> Tensor:
        return self.heads[list(self.values).index(name)](features)

    def _match(self, features: Tensor, name: str, value: Value) -> Tensor:
        text = self.backbone.embed(self._words.words(value)).mean(dim=0)
        return self._head(name, features) @ normalised(text) / len(text) ** 0.5


def normalised(vectors: Tensor) -> Tensor:
    """So that one learning rate suits every backbone's scale."""
    return layer_norm(vectors.float(), vectors.shape[-1:])
