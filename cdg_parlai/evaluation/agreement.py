"""How well automatic scores agree with people's ratings."""

import warnings
from collections.abc import Callable, Mapping, Sequence
from itertools import combinations
from typing import Any

import numpy as np
from scipy import stats

from cdg_parlai.evaluation.statistics import interval, is_enough, resamples

_CORRELATIONS = {
    "pearson": stats.pearsonr,
    "spearman": stats.spearmanr,
    "kendall": stats.kendalltau,
}


def agreement(ratings: Sequence[float], scores: Mapping[str, Sequence[float]]) -> dict[str, Any]:
    """Each score's correlations with `ratings`, and paired differences between their Spearmans.

    A score that never varies has no correlation, and is left out, as are all if no rating does.
    """
    people = np.array(ratings)
    varied = {
        name: np.array(each) for name, each in scores.items() if np.ptp(each) * np.ptp(people)
    }
    resampled = {
        name: _resampled(stats.spearmanr, people, each)
        for name, each in varied.items()
        if is_enough(range(len(people)))
    }
    correlations = {
        name: {kind: float(correlate(people, each)[0]) for kind, correlate in _CORRELATIONS.items()}
        for name, each in varied.items()
    }
    return {
        "count": len(people),
        "metrics": {
            name: each | ({"spearman_interval": interval(resampled[name])} if resampled else {})
            for name, each in correlations.items()
        },
        "spearman_differences": [
            {
                "first": first,
                "second": second,
                "value": correlations[first]["spearman"] - correlations[second]["spearman"],
            }
            | ({"interval": interval(resampled[first] - resampled[second])} if resampled else {})
            for first, second in combinations(varied, 2)
        ],
    }


def _resampled(correlate: Callable[..., Any], first: np.ndarray, second: np.ndarray) -> np.ndarray:
    with warnings.catch_warnings():  # a small resample may not vary, and is then left out
        warnings.simplefilter("ignore")
        return np.array([correlate(first[rows], second[rows])[0] for rows in resamples(len(first))])
