"""Makes unanswerable examples out of one fold's grounded turns."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from random import Random

from cdg_parlai.core.small_talk import is_small_talk
from cdg_parlai.tasks.cmu_dog import GroundedTurn
from cdg_parlai.tasks.examples import Example
from cdg_parlai.tasks.fallback_replies import fallback_reply

KINDS = ("realistic", "matched", "paper")
_SWAPPED_TURN_SHARE = 0.4
_RECENT_TURNS = 4  # about what a model's history budget holds
_TRIES = 200


def with_negatives(
    turns: Sequence[GroundedTurn], kind: str, templates: Sequence[str], random: Random
) -> Iterator[Example]:
    """Each turn as it was, and then its counterpart, which is unanswerable unless small talk."""
    sampler = _Sampler(turns, random)
    counterpart = {
        "paper": sampler.any_other_passage,
        "matched": sampler.same_section_of_other_film,
        "realistic": sampler.realistic,
    }[kind]
    for turn in turns:
        yield Example(turn.history, turn.response, knowledge=turn.passage, answerable=True)
        if not (other := counterpart(turn)):
            continue
        passage, history = other
        if kind != "realistic" or not is_small_talk(history[-1]):
            # Seeded apart, so that other templates leave the same negatives.
            reply = fallback_reply(templates, history[-1], Random(random.random()))
            yield Example(history, reply, knowledge=passage, answerable=False)
        elif is_small_talk(turn.response):  # any other reply may be about its own film
            yield Example(history, turn.response, knowledge=passage, answerable=True)


_Counterpart = tuple[str, tuple[str, ...]] | None  # a passage and a history


class _Sampler:
    def __init__(self, turns: Sequence[GroundedTurn], random: Random) -> None:
        self._turns, self._random = turns, random
        self._by_section: dict[int, list[GroundedTurn]] = defaultdict(list)
        for turn in turns:
            self._by_section[turn.section].append(turn)
        self._words = cache(_words)
        self._names = _film_names(turns)
        self._naming = [turn for turn in turns if self._named(turn, last=1)]

    def any_other_passage(self, turn: GroundedTurn) -> _Counterpart:
        other = self._draw(self._turns, lambda other: other.passage != turn.passage)
        return (other.passage, turn.history) if other else None

    def same_section_of_other_film(self, turn: GroundedTurn) -> _Counterpart:
        other = self._draw(self._by_section[turn.section], lambda other: other.film != turn.film)
        return (other.passage, turn.history) if other else None

    def realistic(self, turn: GroundedTurn) -> _Counterpart:
        if is_small_talk(turn.history[-1]):
            return self.same_section_of_other_film(turn)
        # Any film's passage answers "who directed it?" until the chat has named a film.
        if self._named(turn, _RECENT_TURNS) and self._random.random() >= _SWAPPED_TURN_SHARE:
            return self.same_section_of_other_film(turn)
        other = self._draw(self._naming, lambda other: other.film != turn.film)
        return (turn.passage, (*turn.history[:-1], other.history[-1])) if other else None

    def _named(self, turn: GroundedTurn, last: int) -> bool:
        return any(self._words(text) & self._names[turn.film] for text in turn.history[-last:])

    def _draw(
        self, pool: Sequence[GroundedTurn], fits: Callable[[GroundedTurn], bool]
    ) -> GroundedTurn | None:
        draws = (self._random.choice(pool) for _ in range(_TRIES if pool else 0))
        return next(filter(fits, draws), None)


def _words(text: str) -> set[str]:
    return set(re.findall(r"\w+", text.lower()))


def _film_names(turns: Sequence[GroundedTurn]) -> dict[str, set[str]]:
    """For each film, the capitalised words of its document that belong to it alone.

    No other document may have the word, and nine in ten of its uses are in this film's chats.
    """
    documents: dict[str, str] = defaultdict(str)
    for film, passage in {(turn.film, turn.passage) for turn in turns}:
        documents[film] += " " + passage
    in_documents = Counter(word for text in documents.values() for word in _words(text))
    in_chats: dict[str, Counter[str]] = defaultdict(Counter)
    for turn in turns:
        in_chats[turn.film].update(_words(turn.history[-1]))
    anywhere = sum(in_chats.values(), Counter[str]())
    return {
        film: {
            word
            for word in map(str.lower, re.findall(r"\b[A-Z]\w{2,}", text))
            if in_documents[word] == 1 and in_chats[film][word] >= 0.9 * anywhere[word]
        }
        for film, text in documents.items()
    }
