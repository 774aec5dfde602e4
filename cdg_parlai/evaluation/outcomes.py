"""Whether an answer is the right one, for questions that name the fact or the file expected."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import PurePosixPath

from cdg_parlai.core.ignorance import sounds_like_fallback
from cdg_parlai.core.statements import fact_pattern
from cdg_parlai.evaluation.measure import Measure, Score
from cdg_parlai.evaluation.replies import Question, Reply

OUTCOMES = ("right", "wrong", "needlessly_refused", "rightly_refused", "invented")


def outcome(reply: Reply) -> str:
    """A system that gives no verdict has refused if its words say so."""
    question = reply.question
    is_refusal = (
        sounds_like_fallback(reply.text) if reply.answerable is None else not reply.answerable
    )
    if not question.answerable:
        return "rightly_refused" if is_refusal else "invented"
    if is_refusal:
        return "needlessly_refused"
    facts, files = question.expected_fact, question.expected_file
    has_fact = not facts or any(fact_pattern(each).search(reply.text) for each in facts)
    # A system that cites nothing can still be right by the fact.
    has_file = is_expected(reply.file, files) if reply.file and files else bool(facts)
    return "right" if has_fact and has_file else "wrong"


def outcome_shares(reply: Reply) -> dict[str, float]:
    names = _names(reply.question)
    return {name: float(name == outcome(reply)) for name in names}


def is_expected(file: str, expected: Sequence[str]) -> bool:
    """A file may be named without its folders or its suffix, and in any case."""
    path = PurePosixPath(file.lower())
    names = (PurePosixPath(each.lower().replace("\\", "/")).parts for each in expected)
    return any(
        own.parts[-len(name) :] == name for name in names for own in (path, path.with_suffix(""))
    )


def _names(question: Question) -> Sequence[str]:
    """An answerable question that expects nothing cannot be marked."""
    is_marked = question.answerable is False or question.expected_fact or question.expected_file
    return OUTCOMES if is_marked else ()


class Outcomes(Measure):
    EMPTY_IS_A_MISS = False

    @cached_property
    def signature(self) -> str:
        return "expected"

    def names(self, question: Question) -> list[str]:
        return list(_names(question))

    def compute(self, replies: Sequence[Reply]) -> list[list[Score]]:
        return [list(map(Score, outcome_shares(reply).values())) for reply in replies]
