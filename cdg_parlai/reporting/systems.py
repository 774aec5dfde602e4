"""A row of the report: a system's replies, and where they came from."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Any

from cdg_parlai.evaluation.replies import Reply
from cdg_parlai.reporting.exam import Exam

GOLD, CONSTANT = "gold replies", "constant reply"


@dataclass(frozen=True)
class System:
    name: str
    replies: list[Reply]  # to the exam's first questions: a file may stop before the grid
    source: str  # its part of every signature
    decoding: dict[str, Any] | None = None
    notes: list[str] = field(default_factory=list)
    prompt_map: list[list[float]] = field(default_factory=list)
    details: dict[str, Any] = field(default_factory=dict)  # how it was trained or prompted
    cost: dict[str, float] = field(default_factory=dict)

    @property
    def is_baseline(self) -> bool:
        return self.source in ("gold", "constant")


def gold(exam: Exam) -> System:
    """On the grid it keeps to its context's gold reply, whatever the attributes."""
    texts = {each.history: each.references[0] for each in reversed(exam.task) if each.references}
    replies = [
        Reply(
            each,
            (*each.references, texts.get(each.history, ""))[0],
            each.answerable,
            file=next(iter(each.expected_file), None),
        )
        for each in exam.questions
    ]
    return System(GOLD, replies, "gold")


def constant(exam: Exam, text: str | None) -> System:
    """By default the commonest gold reply of the commonest combination, to exploit any skew."""
    if text is None:
        commonest = Counter(each.combination for each in exam.task).most_common(1)[0][0]
        alike = [
            each for each in exam.task if each.combination == commonest and not each.answerable
        ]
        counts = Counter(reference for each in alike for reference in each.references)
        text = max(counts, key=lambda each: (counts[each], -len(each)), default="I don't know.")
    replies = [Reply(each, text, answerable=False) for each in exam.questions]
    return System(CONSTANT, replies, "constant", notes=[f"It always says: {text}"])
