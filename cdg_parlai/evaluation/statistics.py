"""Averages, and their bootstrap intervals."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from statistics import fmean

import numpy as np

RESAMPLES = 1000
FEWEST_TURNS, FEWEST_CONTEXTS = 20, 5

Item = tuple[Hashable, float]  # a group, and a value. Within one group a macro mean is the mean


def is_enough(contexts: Sequence[Hashable]) -> bool:
    """Whether turns with these contexts can bear an interval, a test or a flag."""
    return len(contexts) >= FEWEST_TURNS and len(set(contexts)) >= FEWEST_CONTEXTS


def macro_mean(items: Iterable[Item]) -> float:
    groups = defaultdict(list)
    for group, value in items:
        groups[group].append(value)
    return fmean(map(fmean, groups.values()))


def resampled_means(items: Sequence[Item], clusters: Sequence[Hashable]) -> np.ndarray:
    """The macro mean in each resample of whole clusters.

    The draws depend only on `clusters`, so two systems' resamples are paired.
    """
    cluster, group = numbered(clusters), numbered([group for group, _ in items])
    sums, counts = np.zeros((2, cluster.max() + 1, group.max() + 1))
    np.add.at(sums, (cluster, group), [value for _, value in items])
    np.add.at(counts, (cluster, group), 1)
    means = []
    for drawn in resamples(len(sums)):
        weights = np.bincount(drawn, minlength=len(sums))
        sizes = weights @ counts
        means.append(np.mean((weights @ sums)[sizes > 0] / sizes[sizes > 0]))
    return np.array(means)


def resamples(size: int) -> Iterable[np.ndarray]:
    random = np.random.RandomState(0)  # its stream is the same in every NumPy
    return (random.randint(size, size=size) for _ in range(RESAMPLES))


def interval(resampled: np.ndarray) -> list[float]:
    """The middle 95%."""
    return np.nanpercentile(resampled, [2.5, 97.5]).tolist()


def numbered(keys: Sequence[Hashable]) -> np.ndarray:
    numbers: dict[Hashable, int] = {}
    return np.array([numbers.setdefault(key, len(numbers)) for key in keys])
