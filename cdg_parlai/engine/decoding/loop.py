"""The one decoding loop: a stepper proposes, constraints forbid and a rule selects.

A step runs wholly on the model's device. The host only looks in to see which replies have
ended: after every token on a CPU, and every few on an accelerator, where a look is a wait.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import torch
from torch import Tensor

from cdg_parlai.engine.backbones.backbone import Stepper
from cdg_parlai.engine.decoding.constraints import Constraints
from cdg_parlai.engine.decoding.selection import Candidates, Rule

TOKENS_PER_LOOK = {"cpu": 1, "cuda": 8, "mps": 8}

Watcher = Callable[[Sequence[int]], bool]  # sees a reply's tokens so far; False ends it there


class Hypothesis(NamedTuple):
    tokens: tuple[int, ...]  # without the end token
    score: float


@dataclass
class _Search:
    """One prompt's replies that have ended."""

    width: int
    end: int
    max_length: int
    watcher: Watcher | None
    ended: list[Hypothesis] = field(default_factory=list)
    is_over: bool = False

    def review(self, replies: Sequence[Sequence[int]], scores: Sequence[float]) -> None:
        """Take one step's candidates, the most wanted first."""
        if self.is_over:
            return
        if self.watcher and not self.watcher([t for t in replies[0] if t != self.end]):
            self.max_length = 0
        goes_on = False
        for rank, (reply, score) in enumerate(zip(replies, scores, strict=True)):
            if score == -math.inf:
                continue
            if reply[-1] != self.end and len(reply) < self.max_length:
                goes_on = True
            elif rank < self.width:
                self.ended.append(Hypothesis(tuple(t for t in reply if t != self.end), score))
        self.is_over = not goes_on or len(self.ended) >= self.width

    def ranked(self, length_penalty: float) -> list[Hypothesis]:
        """Best first, under ParlAI's length penalty, which counts the start and end tokens."""
        rescored = [
            Hypothesis(tokens, score / ((len(tokens) + 3) / 6) ** length_penalty)
            for tokens, score in self.ended
        ]
        return sorted(rescored, key=lambda hypothesis: -hypothesis.score)


class _Referee:
    """The host's side of a batch: which searches are over."""

    def __init__(self, searches: list[_Search], device: torch.device) -> None:
        self._live, self._device = searches, device
        self._unseen: list[tuple[Tensor, Tensor]] = []

    def staying(self, replies: Tensor, scores: Tensor, is_last: bool) -> Tensor:
        """Note a step's candidates, and give the places of the prompts that go on: (staying,)."""
        self._unseen.append((replies, scores))
        if len(self._unseen) < TOKENS_PER_LOOK[self._device.type] and not is_last:
            return torch.arange(len(self._live), device=self._device)
        places = _review(self._live, self._unseen)
        self._live, self._unseen = [self._live[place] for place in places], []
        return torch.tensor(places, dtype=torch.long, device=self._device)


@torch.no_grad()
def generate(
    stepper: Stepper,
    rule: Rule,
    constraints: Constraints,
    max_length: int,
    temperature: float = 1.0,
    length_penalty: float = 0.0,
    watchers: Sequence[Watcher | None] = (),
) -> list[list[Hypothesis]]:
    """Each prompt's replies, best first. A prompt leaves the batch when its search ends."""
    count, device = len(stepper.logits), stepper.logits.device
    watchers = watchers or [None] * count
    searches = [_Search(rule.width, constraints.end, max_length, each) for each in watchers]
    referee = _Referee(searches, device)
    prompts = torch.arange(count, device=device)  # (live,): each one's place in the whole batch
    replies = torch.empty(count, 1, 0, dtype=torch.long, device=device)  # (live, rows, length)
    scores = torch.zeros(count, 1, device=device)  # (live, rows)
    for length in range(1, max_length + 1):
        log_probs = (stepper.logits / temperature).log_softmax(dim=-1)  # (live, rows, vocabulary)
        constraints.apply(log_probs, prompts, replies)
        candidates = rule.select(log_probs, scores)  # each (live, candidates)
        grown = _grown(replies, candidates)  # (live, candidates, length)

        staying = referee.staying(grown, candidates.scores, is_last=length == max_length)
        if not len(staying):
            break
        chosen, scores = _unfinished(candidates, staying, constraints.end, rule.width)
        prompts, replies = prompts[staying], grown[chosen]
        stepper.advance(staying, candidates.origins[chosen], candidates.tokens[chosen])
    return [search.ranked(length_penalty) for search in searches]


def _grown(replies: Tensor, candidates: Candidates) -> Tensor:
    """Each candidate's whole reply: the row that it continues, and then its token."""
    every = torch.arange(len(replies), device=replies.device)[:, None]
    return torch.cat([replies[every, candidates.origins], candidates.tokens[:, :, None]], dim=2)


def _unfinished(
    candidates: Candidates, staying: Tensor, end: int, width: int
) -> tuple[tuple[Tensor, Tensor], Tensor]:
    """An index of each staying prompt's first `width` open candidates, and their scores.

    Where too few are open, ended ones fill the rows with a score that is never selected again.
    """
    scores = candidates.scores.masked_fill(candidates.tokens == end, -torch.inf)
    open_first = scores[staying].isinf().byte().argsort(stable=True)  # (staying, candidates)
    chosen = staying[:, None], open_first[:, :width]
    return chosen, scores[chosen]


def _review(live: Sequence[_Search], steps: Sequence[tuple[Tensor, Tensor]]) -> list[int]:
    """The places of the searches that go on. The last fill the gaps, so that few caches move."""
    for replies, scores in steps:
        for search, *candidates in zip(live, replies.tolist(), scores.tolist(), strict=True):
            search.review(*candidates)
    going = [place for place, search in enumerate(live) if not search.is_over]
    return [going.pop() if live[place].is_over else place for place in range(len(going))]
