"""Distinct-n: the share of some replies' n-grams that differ, as ParlAI counts it."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
from parlai.core.metrics import normalize_answer

ORDERS = range(1, 7)

Words = Sequence[str]


def words(text: str) -> Words:
    return normalize_answer(text).split()


def distinct(n: int, replies: Sequence[Words]) -> float:
    grams = [gram for reply in replies for gram in _grams(n, reply)]
    return len(set(grams)) / max(1, len(grams))


def distinct_interval(n: int, replies: Sequence[Words]) -> list[float]:
    """95%, by the jackknife. A bootstrap would repeat replies, which lowers the score."""
    each = [_grams(n, reply) for reply in replies]
    holders = Counter(gram for grams in each for gram in set(grams))
    own = np.array([sum(holders[gram] == 1 for gram in set(grams)) for grams in each])
    sizes = np.array(list(map(len, each)))
    without_each = (len(holders) - own) / np.maximum(1, sizes.sum() - sizes)
    margin = 1.96 * without_each.std() * (len(replies) - 1) ** 0.5
    return (distinct(n, replies) + np.array([-margin, margin])).clip(0, 1).tolist()


def _grams(n: int, reply: Words) -> list[tuple[str, ...]]:
    return [tuple(reply[start : start + n]) for start in range(len(reply) - n + 1)]
