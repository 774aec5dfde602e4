"""Selection rules: which continuations of a prompt's rows go on."""

from dataclasses import dataclass
from typing import NamedTuple, Protocol

import torch
from torch import Tensor


class Candidates(NamedTuple):
    """Each is (prompts, candidates), the most wanted first."""

    origins: Tensor
    tokens: Tensor
    scores: Tensor


class Rule(Protocol):
    @property
    def width(self) -> int:
        """How many replies are sought for each prompt."""

    def select(self, log_probs: Tensor, scores: Tensor) -> Candidates:
        """log_probs: (prompts, rows, vocabulary); scores: each row's sum so far."""


@dataclass(frozen=True)
class BeamSearch:
    """The likeliest continuations of all rows together. At width 1 it is greedy search."""

    width: int = 1

    def select(self, log_probs: Tensor, scores: Tensor) -> Candidates:
        # Twice the width, since up to half of the candidates end their reply.
        best = (scores[:, :, None] + log_probs).flatten(1).topk(2 * self.width)
        size = log_probs.shape[2]
        return Candidates(best.indices // size, best.indices % size, best.values)


@dataclass(frozen=True)
class Sampling:
    """Independent draws from the `top_k` likeliest tokens, or from the nucleus `top_p`."""

    generator: torch.Generator
    width: int = 1
    top_k: int | None = None
    top_p: float = 1.0

    def select(self, log_probs: Tensor, scores: Tensor) -> Candidates:
        prompts, rows, size = log_probs.shape
        ranked = log_probs.expand(-1, self.width, -1).topk(min(self.top_k or size, size))
        probs = ranked.values.softmax(dim=-1).nan_to_num()  # an ended row may allow nothing
        cumulative = (probs * (probs.cumsum(dim=-1) - probs < self.top_p)).cumsum(dim=-1)
        draws = torch.rand(prompts, self.width, 1, generator=self.generator)
        draws = draws.to(probs.device, non_blocking=probs.is_cuda)
        ranks = (cumulative < draws * cumulative[:, :, -1:]).sum(dim=-1, keepdim=True)
        origins = (torch.arange(self.width, device=probs.device) % rows).expand(prompts, -1)
        totals = scores + ranked.values.gather(2, ranks)[:, :, 0]
        return Candidates(origins, ranked.indices.gather(2, ranks)[:, :, 0], totals)
