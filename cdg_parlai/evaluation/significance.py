"""Intervals and tests that cover two kinds of luck: the seeds, and the contexts that were drawn.

The variance between seeds and that between contexts are added, under Satterthwaite's degrees of
freedom (Clark's min F', 1973). With one seed a side that is the paired t-test, and with no
variance between contexts it is Welch's. Both hold a reply's own noise, so it errs towards doubt.
"""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import stats

from cdg_parlai.evaluation.statistics import numbered

LEVEL = 0.05
_ROUNDING = 1e-20  # a smaller variance is none

_Variance = tuple[float, int]  # of a mean, and its degrees of freedom


class Estimate(NamedTuple):
    value: float
    interval: list[float]  # 95%
    p: float  # two-sided, against zero


@dataclass(frozen=True)
class Sample:
    """values: (seeds, turns). Each turn has a context, and a group for the macro mean."""

    values: np.ndarray
    contexts: Sequence[Hashable]
    groups: Sequence[Hashable]

    def means(self) -> np.ndarray:
        """(seeds,)"""
        group = numbered(self.groups)
        return np.array([np.mean(np.bincount(group, v) / np.bincount(group)) for v in self.values])


def mean_of(sample: Sample) -> Estimate:
    variances = [_between_contexts(sample.values.mean(axis=0), sample), _between_seeds(sample)]
    return _estimate(sample.means().mean(), variances)


def difference(first: Sample, second: Sample) -> Estimate:
    """Paired by turn. Seeds are not paired: one number gives two methods unrelated luck."""
    gaps = first.values.mean(axis=0) - second.values.mean(axis=0)
    variances = [_between_contexts(gaps, first), _between_seeds(first), _between_seeds(second)]
    return _estimate(first.means().mean() - second.means().mean(), variances)


def holm(p_values: Sequence[float]) -> list[float]:
    """Corrected so that the chance of any false finding among them keeps to the level."""
    order = np.argsort(p_values)
    scaled = np.array(p_values)[order] * np.arange(len(order), 0, -1)
    return np.maximum.accumulate(scaled).clip(max=1)[np.argsort(order)].tolist()


def _between_seeds(sample: Sample) -> _Variance:
    seeds = len(sample.values)
    return (sample.means().var(ddof=1) / seeds if seeds > 1 else 0.0), seeds - 1


def _between_contexts(values: np.ndarray, sample: Sample) -> _Variance:
    """By the jackknife, which leaves out each context with all of its turns."""
    context, group = numbered(sample.contexts), numbered(sample.groups)
    sums, counts = np.zeros((2, context.max() + 1, group.max() + 1))
    np.add.at(sums, (context, group), values)
    np.add.at(counts, (context, group), 1)
    left = counts.sum(axis=0) - counts
    means = (sums.sum(axis=0) - sums) / np.maximum(left, 1)
    without_each = means.sum(axis=1) / (left > 0).sum(axis=1)
    return without_each.var() * (len(sums) - 1), len(sums) - 1


def _estimate(value: float, variances: Sequence[_Variance]) -> Estimate:
    """The first variance is that between contexts."""
    value, total = float(value), sum(variance for variance, _ in variances)
    if total < _ROUNDING:  # every context tells the same story, which leaves the sign test
        return Estimate(value, [value] * 2, 0.5 ** variances[0][1] if value**2 > _ROUNDING else 1.0)
    freedom = total**2 / sum(variance**2 / own for variance, own in variances if own)
    margin = float(stats.t.isf(LEVEL / 2, freedom) * total**0.5)
    p = float(2 * stats.t.sf(abs(value) / total**0.5, freedom))
    return Estimate(value, [value - margin, value + margin], p)
