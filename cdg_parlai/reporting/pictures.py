"""The numbers behind a system's pictures, and its example replies."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from statistics import fmean
from typing import Any

from sklearn.calibration import calibration_curve

from cdg_parlai.core.attributes import Attributes
from cdg_parlai.evaluation.measure import Scores
from cdg_parlai.evaluation.replies import Reply
from cdg_parlai.evaluation.thresholds import operating_points
from cdg_parlai.reporting.exam import Exam
from cdg_parlai.reporting.rows import question_row
from cdg_parlai.reporting.summary import Scored, probabilities

_EXAMPLES = 8
_MAPPED_COMBINATIONS = 60
_CURVE_POINTS = 100
_CONTROL_SCORES = ("_acc", "_mae", "_sim", "_nli")

Rows = Sequence[tuple[Reply, Scores]]


def mapped_combinations(exam: Exam) -> list[Attributes]:
    distinct = dict.fromkeys(
        each.combination for each in exam.grid or exam.task if each.combination
    )
    return [dict(each) for each in distinct][:_MAPPED_COMBINATIONS]


def pictures(scored: Scored, exam: Exam) -> dict[str, Any]:
    rows = list(zip(scored.system.replies, scored.scores, strict=True))
    drawn_from = "grid" if len(rows) > len(exam.task) else "task"
    drawn = rows[len(exam.task) :] or rows
    points = zip(mapped_combinations(exam), scored.system.prompt_map, strict=False)
    return {
        "drawn_from": drawn_from,
        "combinations": _combinations(drawn, exam),
        "confusion": _confusion(drawn),
        "prompts": [{"attributes": c, "seen": exam.is_seen(c), "point": p} for c, p in points],
        "curves": _curves(scored.system.replies),
        "examples": [_example(*row) for row in rows[:_EXAMPLES]],
        "worst": [_example(*row) for row in sorted(rows, key=_merit)[:_EXAMPLES]],
    }


def _combinations(rows: Rows, exam: Exam) -> list[dict[str, Any]]:
    """How often a reply has all of its attributes."""
    hits = defaultdict(list)
    for reply, scores in rows:
        judged = [scores.get(f"{name}_acc") for name in reply.question.discrete]
        if judged and all(judged):
            hit = all(each.value for each in judged if each)
            hits[tuple(reply.question.discrete.items())].append(hit)
    return [
        {"attributes": dict(key), "seen": exam.is_seen(dict(key)), "accuracy": fmean(each)}
        for key, each in sorted(hits.items())
    ]


def _confusion(rows: Rows) -> dict[str, dict[str, Counter[str]]]:
    """From an attribute, to the value asked for, to how often the judge saw each."""
    counts: dict[str, dict[str, Counter[str]]] = defaultdict(lambda: defaultdict(Counter))
    for reply, scores in rows:
        for name, value in reply.question.discrete.items():
            if judged := scores.get(f"{name}_acc"):
                counts[name][value.lower()][judged.seen_as] += 1
    return counts


def _curves(replies: Sequence[Reply]) -> dict[str, Any] | None:
    if not (verdicts := probabilities(replies)):
        return None
    points = operating_points(verdicts)
    shown = [*points[: -1 : max(1, len(points) // _CURVE_POINTS)], points[-1]]
    frequencies, means = calibration_curve(*zip(*verdicts, strict=True), n_bins=10)
    return {
        "refused": [[point.threshold, point.refused] for point in shown],
        "answered": [[point.threshold, point.answered] for point in shown],
        "calibration": list(zip(means.tolist(), frequencies.tolist(), strict=True)),
    }


def _merit(row: tuple[Reply, Scores]) -> tuple[float, float]:
    """Least control first; among equals, the surest verdict and then the least fluent."""
    reply, scores = row
    control = sum(each.value for name, each in scores.items() if name.endswith(_CONTROL_SCORES))
    if reply.answerable_prob is not None:
        return control, -abs(reply.answerable_prob - 0.5)
    return control, -scores["fluency_loss"].value if "fluency_loss" in scores else 0.0


def _example(reply: Reply, scores: Scores) -> dict[str, Any]:
    question = reply.question
    judged = {name: scores.get(f"{name}_acc") for name in question.discrete}
    return question_row(question) | {
        "response": reply.text,
        "seen_as": {name: each.seen_as for name, each in judged.items() if each},
        "gold_answerable": question.answerable,
        "answerable_prob": reply.answerable_prob,
    }
