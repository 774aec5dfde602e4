"""The one decoding loop: a stepper proposes, constraints forbid and a rule selects."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

import torch

from cdg_parlai.modeling.backbone import Stepper
from cdg_parlai.modeling.constraints import Constraints
from cdg_parlai.modeling.selection import Rule


class Hypothesis(NamedTuple):
    tokens: tuple[int, ...]  # without the end token
    score: float


class _Row(NamedTuple):
    tokens: tuple[int, ...]
    score: float
    origin: int


@dataclass
class _Search:
    """One prompt's rows in progress, and the replies that have ended."""

    prompt: int
    width: int
    rows: list[_Row] = field(default_factory=lambda: [_Row((), 0.0, 0)])
    ended: list[Hypothesis] = field(default_factory=list)

    def take(self, candidates: Iterable[tuple[int, int, float]], end: int, is_last: bool) -> bool:
        """Move on by one token. Returns whether the search goes on."""
        rows = []
        for rank, (origin, token, score) in enumerate(candidates):
            tokens = self.rows[origin].tokens + (() if token == end else (token,))
            if score == -math.inf:
                continue
            if token != end and not is_last:
                rows.append(_Row(tokens, score, origin))
            elif rank < self.width:
                self.ended.append(Hypothesis(tokens, score))
        if not rows or len(self.ended) >= self.width:
            return False
        # Every prompt keeps `width` rows; the spare ones can never be selected.
        self.rows = (rows + [rows[0]._replace(score=-math.inf)] * self.width)[: self.width]
        return True

    def ranked(self, length_penalty: float) -> list[Hypothesis]:
        """Best first, under ParlAI's length penalty, which counts the start and end tokens."""
        rescored = [
            Hypothesis(tokens, score / ((len(tokens) + 3) / 6) ** length_penalty)
            for tokens, score in self.ended
        ]
        return sorted(rescored, key=lambda hypothesis: -hypothesis.score)


@torch.no_grad()
def generate(
    stepper: Stepper,
    rule: Rule,
    constraints: Constraints,
    max_length: int,
    temperature: float = 1.0,
    length_penalty: float = 0.0,
) -> list[list[Hypothesis]]:
    """Each prompt's replies, best first. A prompt leaves the batch when its search ends."""
    searches = live = [_Search(prompt, rule.width) for prompt in range(len(stepper.logits))]
    for length in range(1, max_length + 1):
        log_probs = (stepper.logits / temperature).log_softmax(dim=-1)
        for search, rows in zip(live, log_probs, strict=True):
            for row, row_log_probs in zip(search.rows, rows, strict=True):
                constraints.apply(row_log_probs, search.prompt, row.tokens)
        scores = log_probs.new_tensor([[row.score for row in search.rows] for search in live])
        origins, tokens, totals = (each.tolist() for each in rule.select(log_probs, scores))
        kept = [
            index
            for index, search in enumerate(live)
            if search.take(
                zip(origins[index], tokens[index], totals[index], strict=True),
                constraints.vocabulary.end,
                is_last=length == max_length,
            )
        ]
        if not kept:
            break
        live = [live[index] for index in kept]
        stepper.advance(
            torch.tensor(kept),
            torch.tensor([[row.origin for row in search.rows] for search in live]),
            torch.tensor([[row.tokens[-1] for row in search.rows] for search in live]),
        )
    return [search.ranked(length_penalty) for search in searches]
