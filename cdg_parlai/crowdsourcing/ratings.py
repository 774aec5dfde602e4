"""Submissions as single ratings, and the raters who failed the attention checks."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from cdg_parlai.crowdsourcing.study import Answer, Study


@dataclass(frozen=True)
class Rating:
    """In a pair, each system has a rating: 1 if it was chosen over `against`, and else 0."""

    item: int
    rater: str
    is_kept: bool  # whether the rater passed the checks
    system: str
    against: str | None
    question: str
    value: int
    history: tuple[str, ...]
    response: str


def check_results(study: Study) -> dict[str, list[bool]]:
    """For each rater, whether each check was passed."""
    results = defaultdict(list)
    for submission in study.submissions.values():
        for answer in submission.answers:
            if answer.expected is not None:
                results[submission.rater].append(set(answer.choices.values()) == {answer.expected})
    return dict(sorted(results.items()))


def failed_raters(study: Study, failed_share: float) -> dict[str, list[bool]]:
    results = check_results(study).items()
    return {rater: own for rater, own in results if own.count(False) / len(own) > failed_share}


def still_missing(study: Study) -> dict[int, int]:
    """How many more raters each unfinished page needs. Those who failed fill no place."""
    failed = failed_raters(study, study.settings["failed_share"])
    return study.missing(study.settings["raters"], failed)


def ratings(study: Study, failed_share: float) -> list[Rating]:
    failed = failed_raters(study, failed_share)
    return [
        rating
        for (_, rater), submission in sorted(study.submissions.items())
        for answer in submission.answers
        for rating in _ratings(answer, rater, rater not in failed)
    ]


def _ratings(answer: Answer, rater: str, is_kept: bool) -> Iterator[Rating]:
    for side, system in enumerate(answer.systems):
        is_pair = len(answer.texts) == 2
        against = answer.systems[1 - side] if is_pair else None
        text = answer.texts[side if is_pair else 0]
        for question, choice in answer.choices.items():
            value = int(choice == side + 1) if is_pair else choice
            history = tuple(answer.history)
            yield Rating(
                answer.item, rater, is_kept, system, against, question, value, history, text
            )
