"""Who rates which page, and when a study is over.

A rater keeps their seat however long they are away. But it *holds* a place in its page's quota
only while they are in reach and at work, so a page is never stranded and no work is lost.
"""

import time
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from cdg_parlai.crowdsourcing.ratings import failed_raters
from cdg_parlai.crowdsourcing.seats import Seat, read_seats
from cdg_parlai.crowdsourcing.study import Answer, Study

_FAILURES_THAT_STOP = 3  # after one slip or two, later pages may still bring a rater back in


@dataclass(frozen=True)
class Rules:
    absence_seconds: float
    idle_seconds: float
    most_pages: int = 0  # for one rater, if it is not 0
    completion_code: str = ""


class Roster:
    """It is not safe for threads: the desk calls it under a lock."""

    def __init__(self, study: Study, rules: Rules, clock: Callable[[], float] = time.monotonic):
        self.study, self.rules, self._clock = study, rules, clock
        self._seats = {
            # A kill may fall between a submission and the move that follows it.
            rater: seat.moved_to(None) if (seat.page, rater) in study.submissions else seat
            for rater, seat in read_seats(study.folder).items()
        }
        self._heard = dict.fromkeys(self._seats, clock())  # so all have time to come back
        self._worked = dict(self._heard)
        self._count()

    def seat(self, rater: str) -> Seat:
        return self._seats.get(rater, Seat(rater))

    def put(self, seat: Seat) -> None:
        if seat != self.seat(seat.rater):
            seat.save(self.study.folder)
            self._seats[seat.rater] = seat
            self._heard[seat.rater] = self._worked[seat.rater] = self._clock()

    def hear(self, rater: str) -> None:
        """A page that they have not begun goes, if others have taken its places meanwhile."""
        seat = self.seat(rater)
        if seat.page is not None and not seat.is_begun:
            is_kept = seat.page in (self.missing if self._holds(seat) else self.free_pages(rater))
            self.put(seat if is_kept else seat.moved_to(None))
        if rater in self._seats:
            self._heard[rater] = self._clock()

    def give_page(self, rater: str) -> None:
        if (seat := self.seat(rater)).page is None:
            self.put(seat.moved_to(next(iter(self.free_pages(rater)), None)))
        else:
            self._worked[rater] = self._clock()

    def record(self, seat: Seat, answers: Sequence[Answer], task: str) -> None:
        assert seat.page is not None
        self.study.record(seat.page, seat.rater, answers, task)
        self._count()
        self._seats[seat.rater] = seat.moved_to(None)  # even if the disk is now full
        self._seats[seat.rater].save(self.study.folder)

    def wanted_pages(self, rater: str) -> list[int]:
        """Those that need this rater, even if others hold them now."""
        if rater in self._stopped or 0 < self.rules.most_pages <= self.sent[rater]:
            return []
        return [page for page in self.missing if (page, rater) not in self.study.submissions]

    def free_pages(self, rater: str) -> list[int]:
        others = (seat for seat in self._seats.values() if seat.rater != rater)
        held = Counter(seat.page for seat in others if self._holds(seat))
        return [page for page in self.wanted_pages(rater) if held[page] < self.missing[page]]

    def pages_left(self, rater: str) -> int:
        pages = {*self.free_pages(rater), self.seat(rater).page} - {None}
        most = self.rules.most_pages
        return min(len(pages), max(most - self.sent[rater], 1)) if most else len(pages)

    def unthanked(self) -> list[str]:
        return [
            name
            for name, seat in self._seats.items()
            if self.sent[name] > 0 and not seat.is_thanked
        ]

    def is_over(self) -> bool:
        """Every page is in, and nobody is at work or may yet come back for their code."""
        rules = self.rules
        patience = rules.idle_seconds if rules.completion_code else rules.absence_seconds
        return not (
            self.missing
            or any(seat.is_begun and self._holds(seat) for seat in self._seats.values())
            or any(self._clock() - self._heard[name] < patience for name in self.unthanked())
        )

    def _holds(self, seat: Seat) -> bool:
        return (
            self._clock() - self._heard[seat.rater] < self.rules.absence_seconds
            and self._clock() - self._worked[seat.rater] < self.rules.idle_seconds
        )

    def _count(self) -> None:
        failed = failed_raters(self.study, self.study.settings["failed_share"])
        self.missing = self.study.missing(self.study.settings["raters"], failed)
        self.sent = Counter(rater for _, rater in self.study.submissions)
        self._stopped = {r for r, own in failed.items() if own.count(False) >= _FAILURES_THAT_STOP}
