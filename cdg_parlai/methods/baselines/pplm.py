"""PPLM (Dathathri et al., 2020): gradient steps on the cached keys and values, at every token."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from cdg_parlai.core.attributes import Attributes, Schema
from cdg_parlai.core.content_words import is_content_word
from cdg_parlai.core.errors import CdgError
from cdg_parlai.core.settings import REPLY, Setting
from cdg_parlai.engine.attention import attend, bias
from cdg_parlai.engine.backbones.backbone import Backbone, Stepper
from cdg_parlai.engine.backbones.cached import CachedReader
from cdg_parlai.engine.likelihood import SpanScore
from cdg_parlai.engine.text.vocabulary import Vocabulary
from cdg_parlai.methods.baselines.predictors import Steered, normalised
from cdg_parlai.methods.baselines.untouched import opened
from cdg_parlai.methods.generator import Parts, SteeringMethod, Turn


@dataclass(frozen=True)
class Perturbation:
    """fusion: the perturbed distribution's share in its geometric mean with the plain one."""

    step_size: float
    iterations: int
    kl_weight: float
    fusion: float


class Pplm(Steered):
    """A discrete attribute is predicted from the reply's mean hidden state. Free text is a bag."""

    LEARNS_FROM_STATES = True

    def __init__(self, backbone: Backbone, vocabulary: Vocabulary, schema: Schema) -> None:
        discrete = {name: values for name, values in schema.values.items() if values}
        super().__init__(backbone, vocabulary, Schema({**discrete}), backbone.head.shape[1])

    def features(self, turns: Sequence[Turn], replies: Sequence[SpanScore]) -> list[Tensor]:
        return [normalised(reply.hidden.detach().mean(dim=0, keepdim=True)) for reply in replies]

    def learnt(self, attributes: Attributes) -> Attributes:
        return {name: value for name, value in attributes.items() if name in self.values}

    def bag(self, attributes: Attributes) -> list[int]:
        """The first token of each content word of the free text."""
        texts = (" ".join(value) for name, value in attributes.items() if name not in self.values)
        words = filter(is_content_word, re.findall(r"[\w'’]+", " ".join(texts)))
        return sorted({self.vocabulary.encode(f" {word}")[0] for word in words})


class Perturbed:
    """Continues one row of each prompt. A plain copy of each runs beside the perturbed one."""

    def __init__(
        self, model: Pplm, turns: Sequence[Turn], max_length: int, settings: Perturbation
    ) -> None:
        plain, steered = (model.start_unsteered(turns, max_length) for _ in range(2))
        assert isinstance(plain, CachedReader)
        assert isinstance(steered, CachedReader)
        self._model, self._settings, self._plain, self._steered = model, settings, plain, steered
        self._goals = [(model.learnt(t.attributes), model.bag(t.attributes)) for t in turns]
        self._earlier = torch.zeros_like(plain.hidden[:, 0])  # the sum of the reply's states
        last = [[*turn.history, *model.vocabulary.cue][-1] for turn in turns]
        self.logits = self._steer(model.backbone.embed(last))

    def advance(self, prompts: Tensor, origins: Tensor, tokens: Tensor) -> None:
        self._goals = [self._goals[prompt] for prompt in prompts.tolist()]
        self._earlier = (self._earlier + self._plain.hidden[:, 0])[prompts]
        self._plain.advance(prompts, origins, tokens)
        self._steered.advance(prompts, origins, tokens)
        self.logits = self._steer(self._model.backbone.embed(tokens[:, 0]))

    def _steer(self, last: Tensor) -> Tensor:
        settings, plain = self._settings, self._plain.logits[:, 0].log_softmax(dim=1)
        cached = self._steered.cache.states
        shifts = [torch.zeros_like(layer, dtype=torch.float32) for layer in cached]
        for _ in range(settings.iterations):
            with torch.enable_grad():
                hidden = self._reread(last, [shift.requires_grad_() for shift in shifts])
                gradients = torch.autograd.grad(self._loss(hidden, plain), shifts)
            steps = (settings.step_size * _unit(gradient) for gradient in gradients)
            shifts = [shift.detach() - step for shift, step in zip(shifts, steps, strict=True)]
        steered = self._model.backbone.logits(self._reread(last, shifts)).log_softmax(dim=1)
        for layer, shift in zip(cached, shifts, strict=True):
            layer += shift
        return torch.lerp(plain, steered, settings.fusion)[:, None]

    def _loss(self, hidden: Tensor, plain: Tensor) -> Tensor:
        log_probs = self._model.backbone.logits(hidden).log_softmax(dim=1)
        loss = self._settings.kl_weight * (log_probs.exp() * (log_probs - plain)).sum(dim=1)
        # Normalising makes the sum as good as the mean.
        features = normalised(self._earlier + hidden + self._look_ahead(log_probs.exp()))
        total = hidden.new_zeros(())
        for row, (attributes, bag) in enumerate(self._goals):
            total = total + loss[row] * bool(attributes or bag)
            total = total - self._model.log_prob(features[row], attributes)
            total = total - log_probs[row, bag].logsumexp(dim=0) if bag else total
        return total

    def _reread(self, last: Tensor, shifts: Sequence[Tensor]) -> Tensor:
        """The last token's hidden state, had the cache been shifted."""
        reader = self._steered
        cached, mask = reader.cache.states, _mask(reader)

        def attention(layer: int, queries: Tensor, *_: Tensor) -> Tensor:
            keys, values = (cached[layer] + shifts[layer]).to(queries.dtype)
            return attend(queries[:, None], keys, values, mask)[:, 0]

        return reader.backbone(last, reader.lengths[:, 0] - 1, attention)

    def _look_ahead(self, probabilities: Tensor) -> Tensor:
        """The hidden state of the expected next token, through which a word's choice is felt."""
        reader = self._plain
        cached, mask = reader.cache.states, torch.nn.functional.pad(_mask(reader), (0, 1))

        def attention(layer: int, queries: Tensor, *own: Tensor) -> Tensor:
            keys, values = torch.cat([cached[layer], torch.stack(own)[:, :, :, None]], dim=3)
            return attend(queries[:, None], keys, values, mask)[:, 0]

        words = reader.backbone.embedding.get_parameter("weight")
        expected = (probabilities.to(words.dtype) @ words).float()
        return reader.backbone(expected, reader.lengths[:, 0], attention)


@dataclass(frozen=True)
class PplmMethod(SteeringMethod):
    NAME, NEEDS, REACHES_INSIDE = "pplm", "attributes", True

    pplm_step_size: float = Setting(0.3, REPLY, kept=True, within=(0, 1000)).means(
        "The length of a step on each layer's cache."
    )
    pplm_iterations: int = Setting(3, REPLY, kept=True, within=(1, 1000)).means(
        "Gradient steps for each token."
    )
    pplm_kl_weight: float = Setting(0.3, REPLY, kept=True, within=(0, 1000)).means(
        "The weight of staying near the plain distribution."
    )
    pplm_fusion: float = Setting(0.95, REPLY, kept=True, within=(0, 1)).means(
        "The perturbed distribution's share beside the plain one."
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.beam_size > 1:
            raise CdgError("pplm perturbs one reply at a time, so --beam-size should be 1")

    def build(self, parts: Parts) -> Pplm:
        return Pplm(opened(parts.backbone, self), parts.vocabulary, parts.schema)

    def start(self, model: Pplm, turns: Sequence[Turn]) -> Stepper:
        how = self.pplm_step_size, self.pplm_iterations, self.pplm_kl_weight, self.pplm_fusion
        return Perturbed(model, turns, self.reply_limit(model), Perturbation(*how))


def _mask(reader: CachedReader) -> Tensor:
    return bias(reader.cache.visible, reader.backbone.heads.group, reader.backbone.dtype)


def _unit(gradient: Tensor) -> Tensor:
    """A layer's (2, prompts, heads, slots, width), at length 1 for each prompt."""
    return gradient / (gradient.square().sum(dim=(0, 2, 3, 4), keepdim=True).sqrt() + 1e-15)
