"""Guidance: favour the tokens that an attribute makes likelier than its rivals do."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field

import torch
from torch import Tensor

from cdg_parlai.core.attributes import Attributes, Schema, parse_attributes
from cdg_parlai.core.errors import CdgError
from cdg_parlai.core.settings import REPLY, Setting, Settings
from cdg_parlai.engine.backbones.backbone import Reader, Stepper

CONTRASTS = ("left-out", "other-values", "posterior")
# Finite, so that a reply goes on when every plausible token is blocked.
_IMPLAUSIBLE = 1e4
_MOST_LOG_ODDS = 60  # short of overflow in fp32
_MOST_VALUES = 16  # each costs a branch, so an attribute with more is left out instead
_POSTERIOR_GAIN = 5  # so that one range of weights suits every contrast

Read = Callable[[list[list[Attributes]]], Reader]  # each prompt under as many combinations


@dataclass(frozen=True)
class Guidance:
    """A rival is the gold combination with one attribute left out, or set to another value.

    plausibility: the least probability of a token, as a share of the gold branch's best.
    scales: what multiplies `weight` for an attribute, where that is not 1.
    """

    weight: float
    contrast: str = "left-out"
    plausibility: float = 0.0
    scales: Mapping[str, float] = field(default_factory=dict)

    def start(self, read: Read, golds: Sequence[Attributes], schema: Schema) -> Stepper:
        strengths = [self.weight * self.scales.get(name, 1) for name in schema.values]
        guided = [name for name, strength in zip(schema.values, strengths, strict=True) if strength]
        leaves_out = self.contrast == "left-out"
        named = [
            [(name, rival) for name in guided for rival in rivals(gold, name, schema, leaves_out)]
            for gold in golds
        ]
        count = max(map(len, named))
        rows = [
            [(None, gold), *own, *[(None, gold)] * (count - len(own))]
            for gold, own in zip(golds, named, strict=True)
        ]
        reader = read([[combination for _, combination in row] for row in rows])
        if not count:
            return reader
        members = [[[own == name for own, _ in row] for name in schema.values] for row in rows]
        kind = _Posterior if self.contrast == "posterior" else _Difference
        return kind(reader, torch.tensor(members), torch.tensor(strengths), self.plausibility)


def rivals(
    gold: Attributes, name: str, schema: Schema, leaves_out: bool = False
) -> list[Attributes]:
    if name not in gold:
        return []
    values = schema.values[name] or []
    if leaves_out or len(values) > _MOST_VALUES:
        values = []
    others = [gold | {name: value} for value in values if value != gold[name]]
    return others or [{other: value for other, value in gold.items() if other != name}]


@dataclass(frozen=True)
class GuidanceSettings(Settings):
    guidance: float = Setting(2.0, REPLY, kept=True, within=(0, 100)).means(
        "How strongly decoding favours tokens that show the attributes. 0 turns it off."
    )
    guidance_contrast: str = Setting("posterior", REPLY, kept=True, choices=CONTRASTS).means(
        "Contrast an attribute with its absence or with its other values, or favour the "
        "posterior probability of its value."
    )
    guidance_plausibility: float = Setting(0.02, REPLY, kept=True, within=(0, 1)).means(
        "Guidance chooses only among tokens at least this share as likely as the best."
    )
    guidance_scales: str = Setting("", REPLY, kept=True).means(
        'Multiply --guidance for some attributes, as in "emotion=2,act=0.5".'
    )

    def guide(self, schema: Schema) -> Guidance:
        with suppress(ValueError):
            scales = {name: float(v) for name, v in parse_attributes(self.guidance_scales).items()}
            if all(name in schema.values and 0 <= scale <= 100 for name, scale in scales.items()):
                contrast, plausibility = self.guidance_contrast, self.guidance_plausibility
                return Guidance(self.guidance, contrast, plausibility, scales)
        example = ",".join(f"{name}=1" for name in schema.values)
        raise CdgError(
            f'--guidance-scales is "{self.guidance_scales}"; give factors from 0 to 100, as in '
            f'"{example}"'
        )


class _Guided(ABC):
    """Shows a reader's branches, of which the first is the gold one, as one row.

    members: (prompts, attributes, branches), true for an attribute's rivals.
    """

    def __init__(
        self, branches: Reader, members: Tensor, strengths: Tensor, plausibility: float
    ) -> None:
        self._branches = branches
        self._members = members.float().to(branches.hidden.device)
        self._strengths = strengths.float().to(branches.hidden.device)
        self._margin = -math.log(plausibility) if plausibility else math.inf
        self.logits = self._plausible()

    @abstractmethod
    def _gold_and_guided(self, hidden: Tensor) -> tuple[Tensor, Tensor]:
        """From (prompts, rows, branches, hidden) to two of (prompts, rows, vocabulary)."""

    def advance(self, prompts: Tensor, origins: Tensor, tokens: Tensor) -> None:
        count = self._members.shape[2]
        self._members = self._members[prompts]
        origins = origins[:, :, None] * count + torch.arange(count, device=origins.device)
        self._branches.advance(prompts, origins.flatten(1), tokens.repeat_interleave(count, dim=1))
        self.logits = self._plausible()

    def _plausible(self) -> Tensor:
        hidden = self._branches.hidden.unflatten(1, (-1, self._members.shape[2]))
        gold, guided = self._gold_and_guided(hidden)
        implausible = gold < gold.amax(dim=-1, keepdim=True) - self._margin
        # A prompt without attributes decodes as it would in a batch without guidance.
        is_guided = self._members.flatten(1).any(dim=1)[:, None, None]
        return torch.where(implausible & is_guided, gold - _IMPLAUSIBLE, guided)


class _Difference(_Guided):
    """gold + sum over attributes of strength * (gold - the mean of its rivals)."""

    def _gold_and_guided(self, hidden: Tensor) -> tuple[Tensor, Tensor]:
        rivals = self._members.sum(dim=2, keepdim=True).clamp(min=1)  # (prompts, attributes, 1)
        weights = self._strengths @ (self._members / rivals)  # (prompts, branches)
        gold = hidden[:, :, 0]  # (prompts, rows, hidden)
        differences = gold[:, :, None] - hidden  # (prompts, rows, branches, hidden)
        push = torch.einsum("prbh,pb->prh", differences, weights)
        # The head is affine and the weights add up to 1, so it can run after the sum.
        logits = self._branches.backbone.logits(torch.stack([gold, gold + push]))
        return logits[0], logits[1]


class _Posterior(_Guided):
    """gold + sum over attributes of strength * log P(its value | the reply and the next token).

    P is the softmax of the disentanglement loss: 1 / (1 + the sum of its rivals' odds), where
    a rival's odds are how much likelier the reply is under it than under the gold combination.
    So the push fades once a reply shows the value.
    """

    _reply_log_odds: Tensor | float = 0.0  # (prompts, rows, branches, 1)
    _next_log_odds: Tensor  # (prompts, rows, branches, vocabulary): of the reply and each token

    def advance(self, prompts: Tensor, origins: Tensor, tokens: Tensor) -> None:
        chosen = self._next_log_odds[prompts[:, None], origins, :, tokens]
        self._reply_log_odds = chosen[..., None]
        super().advance(prompts, origins, tokens)

    def _gold_and_guided(self, hidden: Tensor) -> tuple[Tensor, Tensor]:
        # The steps that end in _ reuse their input's memory, which is as large as all the logits.
        log_probs = self._branches.backbone.logits(hidden).log_softmax(dim=-1)
        gold = log_probs[:, :, 0].clone()  # (prompts, rows, vocabulary)
        token_log_odds = log_probs.sub_(gold[:, :, None])
        self._next_log_odds = token_log_odds.add_(self._reply_log_odds)

        odds = self._next_log_odds.clamp(max=_MOST_LOG_ODDS).exp_()
        rival_odds = self._members[:, None] @ odds  # (prompts, rows, attributes, vocabulary)
        surprise = rival_odds.log1p_()  # -log P, for each attribute
        return gold, gold - _POSTERIOR_GAIN * self._strengths @ surprise
