"""FUDGE (Yang and Klein, 2021): a discriminator foresees a reply's attributes from a prefix."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from cdg_parlai.core.attributes import Attributes, Schema
from cdg_parlai.core.settings import REPLY, Setting
from cdg_parlai.engine.backbones.backbone import Backbone, Stepper
from cdg_parlai.engine.likelihood import SpanScore
from cdg_parlai.engine.text.vocabulary import Vocabulary
from cdg_parlai.methods.baselines.predictors import Steered, normalised
from cdg_parlai.methods.generator import Parts, SteeringMethod, Turn

STATE = 256
_PRUNED = 1e4  # finite, so that a reply goes on when every candidate is blocked


class Fudge(Steered):
    """A GRU reads the reply's frozen embeddings, and the attributes' heads share its state."""

    LEARNS_FROM_STATES = False

    def __init__(self, backbone: Backbone, vocabulary: Vocabulary, schema: Schema) -> None:
        super().__init__(backbone, vocabulary, schema, STATE)
        self.reader = nn.GRU(backbone.width, STATE)

    def features(self, turns: Sequence[Turn], replies: Sequence[SpanScore]) -> list[Tensor]:
        return [self.prefix_states(turn.reply) for turn in turns]

    def prefix_states(self, reply: Sequence[int]) -> Tensor:
        return self.reader(normalised(self.backbone.embed(reply)))[0]

    def next_states(self, states: Tensor, tokens: Tensor) -> Tensor:
        """states: (..., STATE), which `tokens`, (...), continue."""
        inputs = normalised(self.backbone.embed(tokens.flatten()))
        before = states.expand(*tokens.shape, -1).reshape(1, -1, STATE).contiguous()
        return self.reader(inputs[None], before)[0].reshape(*tokens.shape, STATE)


class Reweighted:
    """log P(token) + strength * log P(attributes | the reply with it), on the likeliest tokens."""

    def __init__(
        self,
        model: Fudge,
        stepper: Stepper,
        attributes: Sequence[Attributes],
        strength: float,
        candidates: int,
    ) -> None:
        self._model, self._stepper, self._attributes = model, stepper, attributes
        self._strength, self._candidates = strength, candidates
        self._states = stepper.logits.new_zeros(len(attributes), 1, STATE)
        self.logits = self._reweigh()

    def advance(self, prompts: Tensor, origins: Tensor, tokens: Tensor) -> None:
        self._attributes = [self._attributes[prompt] for prompt in prompts.tolist()]
        self._states = self._model.next_states(self._states[prompts[:, None], origins], tokens)
        self._stepper.advance(prompts, origins, tokens)
        self.logits = self._reweigh()

    def _reweigh(self) -> Tensor:
        logits = self._stepper.logits
        best = logits.topk(min(self._candidates, logits.shape[2]))
        futures = self._model.next_states(self._states[:, :, None], best.indices)
        log_probs = torch.stack(list(map(self._model.log_prob, futures, self._attributes)))
        return (logits - _PRUNED).scatter(2, best.indices, best.values + self._strength * log_probs)


@dataclass(frozen=True)
class FudgeMethod(SteeringMethod):
    NAME, NEEDS = "fudge", "attributes"

    fudge_strength: float = Setting(2.0, REPLY, kept=True, within=(0, 100)).means(
        "The weight of the discriminators' log-probabilities."
    )
    fudge_candidates: int = Setting(200, REPLY, kept=True, within=(1, 5000)).means(
        "How many of the likeliest tokens are reweighted."
    )

    def build(self, parts: Parts) -> Fudge:
        return Fudge(*parts)

    def start(self, model: Fudge, turns: Sequence[Turn]) -> Stepper:
        plain = model.start_unsteered(turns, self.reply_limit(model))
        attributes = [turn.attributes for turn in turns]
        return Reweighted(model, plain, attributes, self.fudge_strength, self.fudge_candidates)
