"""The fallback paper's metrics. A name ending in + is about answerable turns, - the others."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import partial
from statistics import fmean

import numpy as np
from parlai.core.message import Message
from parlai.core.metrics import AverageMetric, BleuMetric, Metric, SumMetric
from sklearn.metrics import roc_auc_score

from cdg_parlai.core.ignorance import sounds_like_fallback
from cdg_parlai.evaluation.corpus_metric import CorpusMetric
from cdg_parlai.evaluation.distinct import ORDERS, distinct, words

_CALIBRATION_BINS = 10

Verdict = tuple[bool, float]  # the gold label, and the probability of "answerable"


def answerability_metrics(
    gold: bool, labels: Sequence[str], reply: Message
) -> Iterator[tuple[str, Metric]]:
    """One reply's part of each metric that its fields allow."""
    if reply.get("answerable") is not None:
        yield from _verdict_metrics(gold, bool(reply["answerable"]))
    if reply.get("answerable_prob") is not None:
        yield "auroc", CorpusMetric(auroc, [(gold, reply["answerable_prob"])])
        yield "ece", CorpusMetric(calibration_error, [(gold, reply["answerable_prob"])])
    if (text := reply.get("text")) is None:
        return
    yield f"fr{_sign(gold)}_keyword", SumMetric(int(sounds_like_fallback(text)))
    if gold:
        for n in range(1, 5):
            yield f"bleu-{n}+", BleuMetric.compute(text, labels, n)
        for n in ORDERS:
            yield f"distinct-{n}+", CorpusMetric(partial(distinct, n), [words(text)])


def _verdict_metrics(gold: bool, verdict: bool) -> Iterator[tuple[str, Metric]]:
    right = int(gold == verdict)
    yield "verdict_acc", AverageMetric(right)
    yield f"fr{_sign(gold)}_verdict", SumMetric(int(not verdict))
    for side in (True, False):
        hits, said, was = right * (gold == side), int(verdict == side), int(gold == side)
        yield f"precision{_sign(side)}", AverageMetric(hits, said)
        yield f"recall{_sign(side)}", AverageMetric(hits, was)
        yield f"f1{_sign(side)}", AverageMetric(2 * hits, said + was)


def _sign(answerable: bool) -> str:
    return "+" if answerable else "-"


def auroc(verdicts: Sequence[Verdict]) -> float:
    gold, probabilities = zip(*verdicts, strict=True)
    return float(roc_auc_score(gold, probabilities)) if len(set(gold)) == 2 else math.nan


def macro_auroc(items: Sequence[tuple[object, Verdict]]) -> float:
    """The mean AUROC within each group, which knowing the common groups cannot raise."""
    groups = defaultdict(list)
    for group, verdict in items:
        groups[group].append(verdict)
    mixed = [each for each in groups.values() if len({truth for truth, _ in each}) == 2]
    return fmean(map(auroc, mixed)) if mixed else 0.5


def calibration_error(verdicts: Sequence[Verdict]) -> float:
    """The gap between probability and frequency in equal-width bins, weighted by their size."""
    gold, probabilities = np.array(verdicts, dtype=float).T
    bins = np.searchsorted(np.linspace(0, 1, _CALIBRATION_BINS + 1)[1:-1], probabilities)
    return float(np.abs(np.bincount(bins, weights=gold - probabilities)).sum() / len(gold))
