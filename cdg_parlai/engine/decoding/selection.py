"""Selection rules: which continuations of a prompt's rows go on."""

from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np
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
        ranked = _descending(log_probs, min(self.top_k or size, size)).expand(-1, self.width, -1)
        probs = ranked.softmax(dim=-1).nan_to_num()  # an ended row may allow nothing
        cumulative = probs.cumsum(dim=-1)
        is_in_nucleus = cumulative - probs < self.top_p
        draws = torch.rand(prompts, self.width, 1, generator=self.generator)
        draws = draws.to(probs.device, non_blocking=probs.is_cuda)
        mass = (cumulative * is_in_nucleus).amax(dim=-1, keepdim=True)
        ranks = torch.searchsorted(cumulative, draws * mass)
        chosen = ranked.gather(2, ranks)
        # Tokens that are as likely as each other rank in the vocabulary's order.
        ties_before = ranks - torch.searchsorted(ranked.neg().contiguous(), -chosen)
        tokens = torch.searchsorted((log_probs == chosen).cumsum(dim=-1), ties_before + 1)
        origins = (torch.arange(self.width, device=probs.device) % rows).expand(prompts, -1)
        return Candidates(origins, tokens[:, :, 0], scores + chosen[:, :, 0])


def _descending(values: Tensor, count: int) -> Tensor:
    """The largest. NumPy sorts a whole vocabulary many times faster than PyTorch does."""
    if values.is_cpu and count == values.shape[-1]:
        return torch.from_numpy(np.sort(values.neg().numpy())).neg_()
    return values.topk(count).values
