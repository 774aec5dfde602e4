"""Replies that come before any search: a pinned answer, or a hand-off to a person."""

import re
from collections.abc import Callable, Sequence

import numpy as np

from cdg_parlai.core.evidence import Evidence, Passage, as_sentence
from cdg_parlai.core.exchange import Reply, Request
from cdg_parlai.core.queries import queries, shortened
from cdg_parlai.core.small_talk import is_small_talk
from cdg_parlai.methods.fallback_method import FallbackMethod
from cdg_parlai.replying.answer import Early, Read
from cdg_parlai.replying.hand_off import handed_off
from cdg_parlai.replying.pins import Pin, PinSheet
from cdg_parlai.replying.turn_kinds import probabilities
from cdg_parlai.retrieval.library import Embed
from cdg_parlai.retrieval.likeness import Remembered

# Cosines, and probabilities. projects/fallback/pin_cases.py measures them.
_NEAR_A_PIN, _PINS_READ, _SETTLES, _MAY_SETTLE = 0.35, 2, 0.5, 0.12
_ON_A_TOPIC, _TROUBLE_ON_A_TOPIC, _FITS_ITS_WORDS = 0.65, 0.25, 0.35
_IS_TROUBLE, _WANTS_A_PERSON = 0.6, 0.7

_BETWEEN_CLAUSES = re.compile(r"(?<=[.!?,;]) +")
_LEAST_WORDS = 3  # of a clause
_YES_OR_NO = re.compile(r"(?:yes|no)(?:[,.!:;]|$)", re.IGNORECASE)


class Pinning:
    """One of an answerer's stages. embed: gives the embedder, when there are pins."""

    def __init__(self, sheet: PinSheet | None, embed: Callable[[], Embed], read: Read) -> None:
        self.sheet, self.embed, self._read = sheet, embed, read
        self._vectors = Remembered(lambda texts: embed()(texts))

    def __call__(self, request: Request, settings: FallbackMethod) -> Early:
        turn = shortened(request.history[-1])
        pins = self.sheet.pins() if self.sheet and not request.has_knowledge else ()
        if exact := next((each for each in pins if _words(each.question) == _words(turn)), None):
            return Early(_reply(exact, settings), True)
        if is_small_talk(turn):
            return Early()
        if topic := self._topic(turn, pins):
            return Early(_reply(topic, settings), True)
        if settings.contact and self._asks_for_a_person(turn):
            return Early(handed_off("person", "", settings.contact), True)
        return self._answer(request, pins, settings) if pins else Early()

    def _topic(self, turn: str, pins: Sequence[Pin]) -> Pin | None:
        """Any clause may raise one. A report of trouble need not come as near as other turns."""
        if not any(pin.hand_off for pin in pins):
            return None
        clauses = (c for c in _BETWEEN_CLAUSES.split(turn) if len(c.split()) >= _LEAST_WORDS)
        vectors = self.embed()([turn, *clauses])
        is_trouble = probabilities("trouble", vectors, self.embed()) > _IS_TROUBLE
        cosines = self._cosines(vectors, pins) * [pin.hand_off for pin in pins]
        least = np.where(is_trouble, _TROUBLE_ON_A_TOPIC, _ON_A_TOPIC)[:, None]
        if not (nearness := (cosines * (cosines > least)).max(axis=0)).any():
            return None
        pin = pins[nearness.argmax()]
        return pin if nearness.max() > _FITS_ITS_WORDS else pin._replace(answer="")

    def _asks_for_a_person(self, turn: str) -> bool:
        embed = self.embed()
        return probabilities("person", embed([turn]), embed)[0] > _WANTS_A_PERSON

    def _answer(self, request: Request, pins: Sequence[Pin], settings: FallbackMethod) -> Early:
        """A near miss is as close in meaning as a paraphrase, so the reader decides."""
        cosines = self._cosines(self.embed()(queries(request.history)), pins).max(axis=0)
        near = [pins[at] for at in np.argsort(-cosines) if cosines[at] > _NEAR_A_PIN]
        if not (near := [pin for pin in near if not pin.hand_off][:_PINS_READ]):
            return Early()
        texts = (f"{as_sentence(pin.question)} {pin.answer}" for pin in near)
        found = (Evidence(Passage("", 1, "", text), 0.0) for text in texts)
        asked = [Request(request.history, evidence=(each,)) for each in found]
        read = self._read(asked, settings.silent()).probabilities
        pin, probability = near[np.argmax(read)], max(read)
        if probability <= (_MAY_SETTLE if settings.verdict == "reader" else _SETTLES):
            return Early()
        if _YES_OR_NO.match(pin.answer):  # the user may have asked the opposite
            pin = pin._replace(answer=f"{pin.question}\n{pin.answer}")
        return Early(_reply(pin, settings), probability > _SETTLES)

    def _cosines(self, vectors: np.ndarray, pins: Sequence[Pin]) -> np.ndarray:
        """(texts, pins)"""
        return vectors @ self._vectors([pin.question for pin in pins]).T


def _reply(pin: Pin, settings: FallbackMethod) -> Reply:
    if pin.hand_off:
        return handed_off("topic", pin.answer, settings.contact)
    return Reply(pin.answer, answerable=True, answerable_prob=1.0, pinned=True)


def _words(text: str) -> list[str]:
    return re.findall(r"\w+", text.casefold()) or [text]
