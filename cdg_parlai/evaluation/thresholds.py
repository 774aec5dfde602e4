"""Choosing the probability above which a turn is answered."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from cdg_parlai.evaluation.answerability import Verdict


@dataclass(frozen=True)
class OperatingPoint:
    threshold: float
    refused: float  # the share of answerable turns that it refuses
    answered: float  # the share of unanswerable turns that it answers


def operating_points(verdicts: Sequence[Verdict]) -> list[OperatingPoint]:
    """Every way to divide the turns. Thresholds lie midway, where rounding cannot tip a turn."""
    answerable = np.sort([probability for gold, probability in verdicts if gold])
    others = np.sort([probability for gold, probability in verdicts if not gold])
    seen = np.union1d(answerable, others)
    thresholds = np.concatenate([[0], (seen[:-1] + seen[1:]) / 2, [1]])
    refused = np.searchsorted(answerable, thresholds, side="right") / len(answerable)
    answered = (len(others) - np.searchsorted(others, thresholds, side="right")) / len(others)
    return list(map(OperatingPoint, thresholds.tolist(), refused.tolist(), answered.tolist()))


def choose(
    points: Sequence[OperatingPoint], max_refused: float = 1, max_answered: float = 1
) -> OperatingPoint | None:
    """With one limit, the least cost on the other side; else the least of both errors."""

    def cost(point: OperatingPoint) -> tuple[float, float]:
        limited = point.refused * (max_refused < 1) + point.answered * (max_answered < 1)
        return point.refused + point.answered - limited, limited

    allowed = [p for p in points if p.refused <= max_refused and p.answered <= max_answered]
    return min(allowed, key=cost, default=None)
