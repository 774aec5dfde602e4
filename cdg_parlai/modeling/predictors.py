"""Attribute predictors that steer an untouched backbone, as FUDGE's and PPLM's do."""

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import ClassVar

import torch
from torch import Tensor, nn
from torch.nn.functional import layer_norm, logsigmoid

from cdg_parlai.attributes import Attributes, Schema, Value
from cdg_parlai.modeling.backbone import Backbone, Reader, Stepper
from cdg_parlai.modeling.dcg import Dcg, Objective
from cdg_parlai.modeling.generator import Pass, Turn
from cdg_parlai.modeling.guidance import Guidance
from cdg_parlai.modeling.likelihood import SpanScore
from cdg_parlai.modeling.prompts import NoConditioner
from cdg_parlai.modeling.vocabulary import Vocabulary


class Steered(Dcg):
    """The backbone never sees the attributes. Each has a linear head on `features` numbers.

    A discrete value's probability is a softmax over its values. Free text is matched, as its
    mean embedding, and is learnt against the text of the turn before.
    """

    LEARNS_FROM_STATES: ClassVar[bool]  # if not, training never runs the backbone

    def __init__(
        self, backbone: Backbone, vocabulary: Vocabulary, schema: Schema, features: int
    ) -> None:
        no_prompt = nn.Parameter(torch.empty(0, backbone.width))
        super().__init__(
            backbone, vocabulary, NoConditioner(vocabulary), no_prompt, False, Objective(alpha=0)
        )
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

    def start_unsteered(self, turns: Sequence[Turn], max_length: int) -> Reader:
        reader: Stepper = self.start(turns, max_length, Guidance(0), Schema({}))
        assert isinstance(reader, Reader)
        return reader

    def passes(self, turns: Sequence[Turn], max_tokens: int) -> Iterator[Pass]:
        paired = [replace(turn, rival=turns[at - 1].attributes) for at, turn in enumerate(turns)]
        return super().passes(paired, max_tokens)

    def _pass(self, turns: Sequence[Turn], per_token: float, per_turn: float) -> Pass:
        replies = []
        if self.LEARNS_FROM_STATES or not self.training:
            with torch.no_grad():
                replies = super()._pass(turns, per_token, per_turn).replies
        losses = torch.stack(
            [
                self._loss(features, turn.attributes, turn.rival)
                for turn, features in zip(turns, self.features(turns, replies), strict=True)
            ]
        )
        return Pass(losses.sum() * per_turn, replies, {"predictor_loss": losses.tolist()})

    def _loss(self, features: Tensor, gold: Attributes, other: Attributes) -> Tensor:
        log_probs = self.log_prob(features, self.learnt(gold))
        for name, value in self.learnt(other).items():
            if not self.values[name] and value != gold.get(name):
                log_probs = log_probs + logsigmoid(-self._match(features, name, value))
        return -log_probs.mean()

    def _head(self, name: str, features: Tensor) -> Tensor:
        return self.heads[list(self.values).index(name)](features)

    def _match(self, features: Tensor, name: str, value: Value) -> Tensor:
        text = self.backbone.embed(self.conditioner.words(value)).mean(dim=0)
        return self._head(name, features) @ normalised(text) / len(text) ** 0.5


def normalised(vectors: Tensor) -> Tensor:
    """So that one learning rate suits every backbone's scale."""
    return layer_norm(vectors.float(), vectors.shape[-1:])
