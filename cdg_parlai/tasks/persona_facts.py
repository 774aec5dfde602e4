"""Invented personas and their chats, filled in from model-written patterns.

One question comes to personas of whom it is true and to others of whom it is false, so only the
persona tells whether to agree.
"""

import json
from collections.abc import Iterator
from pathlib import Path
from random import Random
from typing import Any, NamedTuple

from cdg_parlai.tasks.examples import Example

_FILE = Path(__file__).with_suffix(".jsonl")
_PERSONAS = 450
_TRUE_SHARE = 0.4  # of the leading questions
_LOWER_CASE_SHARE = 0.4  # of the personas and of the questions: people type so
_ONGOING_SHARE = 0.3  # of the turns, which follow the exchange before them


class _Fact(NamedTuple):
    patterns: dict[str, Any]
    value: str

    def fill(self, pattern: str, other: str = "") -> str:
        text = pattern.format(x=self.value, y=other)
        return text[0].upper() + text[1:]

    def plain_exchange(self, random: Random) -> tuple[str, str]:
        pair = random.choice(self.patterns["open"] + self.patterns["remarks"])
        return self.fill(pair[0]), self.fill(pair[1])

    def leading_exchange(self, random: Random) -> tuple[str, str]:
        is_true = random.random() < _TRUE_SHARE
        if not self.patterns["leading"]:
            pair = random.choice(self.patterns["agreed" if is_true else "contrary"])
            return self.fill(pair[0]), self.fill(pair[1])
        question, yes, no = random.choice(self.patterns["leading"])
        others = [each for each in self.patterns["values"] if each != self.value]
        presumed = self.value if is_true else random.choice(others)
        return self.fill(question, presumed), self.fill(yes if is_true else no, presumed)


def load() -> Iterator[Example]:
    kinds, random = list(map(json.loads, _FILE.read_bytes().splitlines())), Random(0)
    for _ in range(_PERSONAS):
        by_topic = {each["topic"]: each for each in random.sample(kinds, random.randint(4, 5))}
        facts = [_Fact(each, random.choice(each["values"])) for each in by_topic.values()]
        yield from _chats(facts, random)


def _chats(facts: list[_Fact], random: Random) -> Iterator[Example]:
    persona = tuple(each.fill(random.choice(each.patterns["facts"])) for each in facts)
    if random.random() < _LOWER_CASE_SHARE:
        persona = tuple(map(str.lower, persona))
    exchanges = [each.plain_exchange(random) for each in random.sample(facts, len(facts) // 2)]
    exchanges += [each.leading_exchange(random) for each in facts * 2]
    random.shuffle(exchanges)
    before: tuple[str, ...] = ()
    for question, answer in dict(exchanges).items():
        asked = question.lower() if random.random() < _LOWER_CASE_SHARE else question
        history = (*before, asked) if random.random() < _ONGOING_SHARE else (asked,)
        yield Example(history, answer, {"persona": persona}, " ".join(persona))
        before = asked, answer
