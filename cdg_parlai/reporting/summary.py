"""Systems' scores by slice, with intervals, guards and paired differences."""

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np
from sklearn.metrics import precision_recall_fscore_support

from cdg_parlai import __version__
from cdg_parlai.evaluation import guards
from cdg_parlai.evaluation.answerability import auroc, calibration_error
from cdg_parlai.evaluation.distinct import ORDERS, distinct, distinct_interval, words
from cdg_parlai.evaluation.measure import Measure, Scores
from cdg_parlai.evaluation.outcomes import OUTCOMES
from cdg_parlai.evaluation.replies import Reply
from cdg_parlai.evaluation.statistics import interval, is_enough, macro_mean, resampled_means
from cdg_parlai.reporting.exam import Exam
from cdg_parlai.reporting.systems import System


@dataclass(frozen=True)
class _Estimate:
    value: float
    resampled: np.ndarray | None  # None with too little data

    def as_json(self) -> dict[str, Any]:
        bounds = {} if self.resampled is None else {"interval": interval(self.resampled)}
        return {"value": self.value, **bounds}


def score(
    replies: Sequence[Reply], measures: Sequence[Measure]
) -> tuple[list[Scores], dict[str, str]]:
    """Each reply's scores from all measures, and the signature of the measure behind each name."""
    merged: list[Scores] = [{} for _ in replies]
    signatures: dict[str, str] = {}
    for measure in measures:
        for scores, new in zip(merged, measure(replies), strict=True):
            scores |= new
            if new:  # a measure's signature loads its model
                signatures |= dict.fromkeys(new, measure.signature)
    return merged, signatures


class Scored:
    def __init__(self, system: System, exam: Exam, measures: Sequence[Measure]) -> None:
        self.system, self._exam = system, exam
        self.scores, self._signatures = score(system.replies, measures)
        self.slices = {
            name: rows for name, rows in exam.slices.items() if rows[-1] < len(self.scores)
        }
        self.estimates = {name: dict(self._estimates(rows)) for name, rows in self.slices.items()}

    def summary(self, part: str) -> dict[str, Any]:
        replies = [self.system.replies[row] for row in self.slices[part]]
        has_enough = is_enough([reply.question.history for reply in replies])
        scores = {name: each.as_json() for name, each in self.estimates[part].items()}
        if all(reply.question.answerable for reply in replies):
            scores |= _diversity(replies, has_enough)
        shares, opening = guards.variety(replies)
        shares |= _ranking(replies) | _verdicts(replies)
        if part == next(iter(self.slices)):
            shares |= self.system.cost
        scores |= {name: {"value": value} for name, value in shares.items()}
        for name, entry in scores.items():
            entry["signature"] = self._signature(part, name)
        # Refusals are meant to be alike.
        is_guarded = has_enough and all(reply.question.answerable is not False for reply in replies)
        failed = guards.failed_guards({name: entry["value"] for name, entry in scores.items()})
        return {
            "count": len(replies),
            "is_enough": has_enough,
            "scores": scores,
            "opening": opening,
            "failed_guards": dict(failed) if is_guarded else {},
        } | self._outcomes(part)

    def _outcomes(self, part: str) -> dict[str, Any]:
        marked = [self.scores[row] for row in self.slices[part] if OUTCOMES[0] in self.scores[row]]
        counts = {name: sum(int(each[name].value) for each in marked) for name in OUTCOMES}
        return {"outcomes": counts} if marked else {}

    def _estimates(self, rows: Sequence[int]) -> Iterator[tuple[str, _Estimate]]:
        for name in dict.fromkeys(name for row in rows for name in self.scores[row]):
            having = [row for row in rows if name in self.scores[row]]
            items = [(self.scores[row][name].group, self.scores[row][name].value) for row in having]
            contexts = [self.system.replies[row].question.history for row in having]
            resampled = resampled_means(items, contexts) if is_enough(contexts) else None
            yield name, _Estimate(macro_mean(items), resampled)

    def _signature(self, part: str, name: str) -> str:
        system = self.system
        decoding = hashlib.sha256(repr(system.decoding).encode()).hexdigest()[:8]
        fields = [name, self._signatures.get(name), self._exam.signature, f"slice:{part}"]
        fields += [system.source, f"decoding:{decoding}" if system.decoding else None]
        return "|".join(each for each in [*fields, f"version:{__version__}"] if each)


def _diversity(replies: Sequence[Reply], has_enough: bool) -> dict[str, dict[str, Any]]:
    said = [words(reply.text) for reply in replies]
    return {
        f"distinct-{n}": {"value": distinct(n, said)}
        | ({"interval": distinct_interval(n, said)} if has_enough else {})
        for n in ORDERS
    }


def _verdicts(replies: Sequence[Reply]) -> dict[str, float]:
    """The fallback paper's, if there are both kinds of turn. A system with no verdict answers."""
    marked = [reply for reply in replies if reply.question.answerable is not None]
    gold = [bool(reply.question.answerable) for reply in marked]
    if len(set(gold)) < 2:
        return {}
    said = [reply.answerable is not False for reply in marked]
    found = precision_recall_fscore_support(gold, said, labels=[True, False], zero_division=0)
    return {
        name + sign: float(value)
        for name, values in zip(("precision", "recall", "f1"), found, strict=False)
        for sign, value in zip("+-", values, strict=True)
    }


def _ranking(replies: Sequence[Reply]) -> dict[str, float]:
    verdicts = probabilities(replies)
    return {"auroc": auroc(verdicts), "ece": calibration_error(verdicts)} if verdicts else {}


def probabilities(replies: Sequence[Reply]) -> list[tuple[bool, float]]:
    """Gold labels with the system's probabilities, if it gave some on both kinds of turn."""
    verdicts = [
        (reply.question.answerable, reply.answerable_prob)
        for reply in replies
        if reply.question.answerable is not None and reply.answerable_prob is not None
    ]
    return verdicts if len({gold for gold, _ in verdicts}) == 2 else []


def comparisons(systems: Sequence[Scored]) -> Iterator[dict[str, Any]]:
    """Each system less each later one, on the same resamples of the same contexts."""
    for first, second in combinations(systems, 2):
        if first.system.is_baseline:
            continue
        yield {
            "first": first.system.name,
            "second": second.system.name,
            "caveat": _caveat(first.system, second.system),
            "slices": {
                part: {name: _difference(own[name], other[name]) for name in own}
                for part, own in first.estimates.items()
                if (other := second.estimates.get(part))
            },
        }


def _difference(first: _Estimate, second: _Estimate) -> dict[str, Any]:
    if first.resampled is None or second.resampled is None:
        return {"value": first.value - second.value}
    return _Estimate(first.value - second.value, first.resampled - second.resampled).as_json()


def _caveat(first: System, second: System) -> str:
    """How the two signatures differ, beyond being two systems."""
    if second.is_baseline:
        return ""
    if first.decoding is None or second.decoding is None:
        return "A file's decoding is unknown, and may differ."
    if first.decoding.keys().isdisjoint(second.decoding):
        return "One is behind an API, which decodes in its own way."
    changes = [
        f"{key} {first.decoding.get(key)} against {second.decoding.get(key)}"
        for key in first.decoding | second.decoding
        if first.decoding.get(key) != second.decoding.get(key)
    ]
    return f"Their decoding differs: {'; '.join(changes)}." if changes else ""
