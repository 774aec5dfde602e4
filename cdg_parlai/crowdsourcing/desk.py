"""What a rater's page may ask of a running study."""

from collections.abc import Callable, Mapping
from threading import Lock
from typing import Any

from cdg_parlai.core.exchange import Request
from cdg_parlai.crowdsourcing import forms
from cdg_parlai.crowdsourcing.study import Study
from cdg_parlai.reporting.models import Model

MOST_CHARACTERS = 1000


class Desk:
    """Each rater has a thread. `on_saved` is called once for each page that is recorded."""

    def __init__(
        self, study: Study, raters: int, models: Mapping[str, Model], on_saved: Callable[[], Any]
    ) -> None:
        self.study, self.raters = study, raters
        self._models, self._on_saved = models, on_saved
        self._chats: dict[tuple[int, str], list[str]] = {}
        self._replying, self._saving = Lock(), Lock()

    def is_new(self, page: int, rater: str) -> bool:
        return (page, rater) not in self.study.submissions

    def show(self, page: int, rater: str) -> dict[str, Any]:
        items = {number: self.study.items[number] for number in self.study.pages[page]}
        chat = self._chats.get((page, rater), [])
        return {
            "contexts": {
                number: {key: getattr(item, key) for key in ("history", "attributes", "knowledge")}
                for number, item in items.items()
            },
            "blocks": [block.shown() for block in self._blocks(page, rater)],
            "said": chat[::2],
            "turnsLeft": self._turns_left(page, rater),
            "done": sum(own == rater for _, own in list(self.study.submissions)),
        }

    def say(self, page: int, rater: str, text: object) -> dict[str, Any]:
        if not (isinstance(text, str) and text.strip() and len(text) <= MOST_CHARACTERS):
            raise forms.RaterError(
                f"Please write a message of at most {MOST_CHARACTERS} characters."
            )
        with self._replying:
            if self._turns_left(page, rater):
                item = self.study.items[self.study.pages[page][0]]
                history = [*self._chats.get((page, rater), []), " ".join(text.split())]
                asked = Request.of(history, item.attributes, item.knowledge)
                (reply,) = self._models[next(iter(item.replies))].replier.reply([asked])
                self._chats[page, rater] = [*history, reply.text]
        return self.show(page, rater)

    def save(self, page: int, rater: str, choices: object) -> dict[str, Any]:
        """It returns only when the answers are on disk."""
        blocks = self._blocks(page, rater)
        if not isinstance(choices, list) or len(choices) != len(blocks):
            raise forms.RaterError("Please answer every question.")
        if self._turns_left(page, rater):
            raise forms.RaterError("Please finish the chat.")
        answers = [block.answered(each) for block, each in zip(blocks, choices, strict=True)]
        with self._saving:
            if self.is_new(page, rater):
                self.study.record(page, rater, answers)
                self._on_saved()
        return {"hasMore": any(self.is_new(n, rater) for n in self.study.missing(self.raters))}

    def _blocks(self, page: int, rater: str) -> list[forms.Block]:
        return forms.blocks(self.study, page, rater, self._chats.get((page, rater), []))

    def _turns_left(self, page: int, rater: str) -> int:
        if self.study.protocol != "chat":
            return 0
        return self.study.settings["turns"] - len(self._chats.get((page, rater), [])) // 2
