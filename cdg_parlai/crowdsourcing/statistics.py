"""Intervals, tests and agreement for ratings."""

from collections.abc import Iterable, Sequence

import krippendorff
import numpy as np
from scipy import stats


def mean_interval(values: Sequence[float], low: int, high: int) -> tuple[float, float] | None:
    """Student's 95% interval for the mean of independent values from `low` to `high`.

    The true mean lies in that range, so the interval covers it as often when it is cut there.
    """
    if len(values) < 2:
        return None
    margin = stats.t.ppf(0.975, len(values) - 1) * stats.sem(values)
    return float(max(low, np.mean(values) - margin)), float(min(high, np.mean(values) + margin))


def paired_p(differences: Sequence[float]) -> float | None:
    """The two-tailed paired t-test, which needs differences that vary."""
    is_defined = len(differences) > 1 and np.ptp(differences) > 1e-9
    return float(stats.ttest_1samp(differences, 0).pvalue) if is_defined else None


def binomial_p(wins: int, losses: int) -> float | None:
    return float(stats.binomtest(wins, wins + losses).pvalue) if wins + losses else None


def krippendorff_alpha(units: Iterable[Sequence[int]]) -> float | None:
    """Agreement on an ordinal scale: 1 is perfect and 0 is chance. A unit is an item's ratings.

    On two values it is also the nominal alpha.
    """
    pairable = [unit for unit in units if len(unit) > 1]
    values = sorted({value for unit in pairable for value in unit})
    if len(values) < 2:
        return None
    counts = np.array([[unit.count(value) for value in values] for unit in pairable])
    return float(krippendorff.alpha(value_counts=counts, level_of_measurement="ordinal"))
