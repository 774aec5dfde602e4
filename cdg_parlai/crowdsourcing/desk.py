"""What a rater's page may ask of a running study. To repeat a call changes nothing."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from threading import Lock
from typing import Any

from cdg_parlai.core.exchange import Request
from cdg_parlai.crowdsourcing import definitions, forms
from cdg_parlai.crowdsourcing.roster import Roster
from cdg_parlai.crowdsourcing.seats import Seat
from cdg_parlai.crowdsourcing.study import Submission
from cdg_parlai.reporting.models import Model

MOST_CHARACTERS = 1000
View = dict[str, Any]  # all that the rater should now see


@dataclass(frozen=True)
class Call:
    """ticks are for `page`, as is `text`, which follows `turn` earlier messages of a chat."""

    rater: str
    task: str = ""  # on MTurk, the HIT
    page: int = -1
    ticks: dict[str, int] = field(default_factory=dict)
    turn: int = 0
    text: str = ""


@dataclass(frozen=True)
class Progress:
    submissions: list[Submission]  # in the order in which they came
    missing: int
    is_over: bool


class Desk:
    """Any thread may call it."""

    def __init__(self, roster: Roster, models: Mapping[str, Model]) -> None:
        self._roster, self._study, self._models = roster, roster.study, models
        self._definitions = definitions.of(self._study)
        self._paid = {(each.rater, each.task) for each in self._study.submissions.values()}
        self._lock, self._replying = Lock(), Lock()

    def open(self, call: Call) -> View:
        """Their own page, or else the next that is free."""
        with self._hearing(call):
            return self._open(call)

    def stay(self, call: Call) -> View:
        """A tab's sign of life. It takes no page, since nobody may be looking."""
        with self._hearing(call):
            return self._view(call)

    def say(self, call: Call) -> View:
        text = " ".join(call.text.encode(errors="replace").decode().split())
        if not 0 < len(text) <= MOST_CHARACTERS:
            raise forms.RaterError(
                f"Please write a message of at most {MOST_CHARACTERS} characters."
            )
        with self._replying:  # the desk stays open to others while the model writes
            with self._hearing(call) as seat:
                is_next = seat.page == call.page and len(seat.chat) == 2 * call.turn
                if not (is_next and self._turns_left(seat)):
                    return self._view(call)
            item, history = self._study.items[self._study.pages[call.page][0]], [*seat.chat, text]
            asked = Request.of(history, item.attributes, item.knowledge)
            (reply,) = self._models[next(iter(item.replies))].replier.reply([asked])
            with self._lock:
                if (seat := self._roster.seat(call.rater)).page == call.page:
                    self._roster.put(replace(seat, chat=[*history, reply.text]))
                return self._view(call)

    def submit(self, call: Call) -> View:
        """It returns only when the answers are on disk."""
        with self._hearing(call) as seat:
            if seat.page == call.page and not self._is_task_done(call):
                if self._turns_left(seat):
                    raise forms.RaterError("Please finish the chat.")
                answers = [
                    block.answered([seat.ticks.get(f"{at}/{n}") for n in range(len(block.prompts))])
                    for at, block in enumerate(self._blocks(seat))
                ]
                self._roster.record(seat, answers, call.task)
                self._paid.add((call.rater, call.task))
            return self._open(call)

    def thanked(self, call: Call) -> View:
        """The page has shown the thanks, so the study need not wait for this rater."""
        with self._hearing(call) as seat:
            if self._is_finished(call.rater):
                self._roster.put(replace(seat, is_thanked=True))
            return self._view(call)

    def progress(self) -> Progress:
        with self._lock:
            missing, is_over = sum(self._roster.missing.values()), self._roster.is_over()
            return Progress(list(self._study.submissions.values()), missing, is_over)

    @contextmanager
    def _hearing(self, call: Call) -> Iterator[Seat]:
        with self._lock:
            # First the ticks, which may have been made offline, and make the page theirs.
            if call.ticks and (seat := self._roster.seat(call.rater)).page == call.page:
                self._roster.put(replace(seat, ticks=seat.ticks | self._checked(seat, call.ticks)))
            self._roster.hear(call.rater)
            yield self._roster.seat(call.rater)

    def _checked(self, seat: Seat, ticks: dict[str, int]) -> dict[str, int]:
        options = {
            f"{at}/{number}": range(1, len(prompt.options) + 1)
            for at, block in enumerate(self._blocks(seat))
            for number, prompt in enumerate(block.prompts)
        }
        return {k: v for k, v in ticks.items() if type(v) is int and v in options.get(k, ())}

    def _open(self, call: Call) -> View:
        if not self._is_task_done(call):
            self._roster.give_page(call.rater)
        return self._view(call)

    def _view(self, call: Call) -> View:
        roster, seat = self._roster, self._roster.seat(call.rater)
        has_code = seat.is_thanked or self._is_finished(call.rater)
        return {
            "page": None if seat.page is None else self._page(seat, seat.page),
            "pagesSent": roster.sent[call.rater],
            "pagesLeft": roster.pages_left(call.rater),
            "isWanted": bool(roster.wanted_pages(call.rater)),
            "code": roster.rules.completion_code if has_code else "",
            "isThanked": seat.is_thanked,
            "isTaskDone": self._is_task_done(call),
        }

    def _page(self, seat: Seat, page: int) -> dict[str, Any]:
        items = {number: self._study.items[number] for number in self._study.pages[page]}
        contexts = {
            number: {
                "history": item.history,
                "knowledge": item.knowledge,
                "attributes": definitions.explained(item.attributes, self._definitions),
            }
            for number, item in items.items()
        }
        return {
            "number": page,
            "contexts": contexts,
            "blocks": [block.shown() for block in self._blocks(seat)],
            "said": seat.chat[::2],
            "turnsLeft": self._turns_left(seat),
            "ticks": seat.ticks,
        }

    def _is_finished(self, rater: str) -> bool:
        return self._roster.sent[rater] > 0 and not self._roster.pages_left(rater)

    def _is_task_done(self, call: Call) -> bool:
        """A HIT pays for one page."""
        return bool(call.task) and (call.rater, call.task) in self._paid

    def _blocks(self, seat: Seat) -> list[forms.Block]:
        assert seat.page is not None
        return forms.blocks(self._study, seat.page, seat.rater, seat.chat)

    def _turns_left(self, seat: Seat) -> int:
        is_chat = self._study.protocol == "chat"
        return self._study.settings["turns"] - len(seat.chat) // 2 if is_chat else 0
