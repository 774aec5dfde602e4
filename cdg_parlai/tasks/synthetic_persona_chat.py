"""Synthetic-Persona-Chat: the turns in which a speaker brings up their persona in their own words.

Only the corpus's `test` file is read. Its `valid` file has the personas of ConvAI2-CG's test set.
"""

import csv
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from parlai.core.build_data import DownloadableFile

from cdg_parlai.core.content_words import is_content_word
from cdg_parlai.core.reciting import recites
from cdg_parlai.tasks import convai2
from cdg_parlai.tasks.corpus import damaged, fetch_files, read_lines
from cdg_parlai.tasks.examples import Example, Folds, letters, split_by_conversation

_NAME = "Synthetic-Persona-Chat_test.csv"
_FILE = DownloadableFile(
    "https://raw.githubusercontent.com/google-research-datasets/Synthetic-Persona-Chat/main/data/"
    + _NAME,
    _NAME,
    "531356d642b426ef8fc4d65446330cb34c7b473a4cf482ad12a8cf7838fe52a8",
    zipped=False,
)
_TURN = re.compile(r"^User ([12]): *(\S.*)", re.MULTILINE)
_HISTORY_TURNS = 3
_TELLING_SENTENCES = 3  # the corpus rewords a few, so a persona is known by this many


def load(datapath: str) -> Folds:
    (path,) = fetch_files([_FILE], Path(datapath, "synthetic_persona_chat"))
    tested = set(map(convai2.persona_of, convai2.load(datapath)["test"]))
    _, *rows = csv.reader(f"{line}\n" for _, line in read_lines(path))
    examples: list[Example] = []
    for number, row in enumerate(rows, start=2):
        if len(row) != 3:
            raise damaged(path, f"has no two personas and a chat in row {number}")
        personas = [tuple(each.strip().splitlines()) for each in row[:2]]
        if not any(_is_among(each, tested) for each in personas):
            examples += filter(_shows_its_persona, _replies(personas, row[2]))
    return split_by_conversation(examples)


def _is_among(persona: Iterable[str], others: Iterable[frozenset[str]]) -> bool:
    own = set(map(letters, persona))
    return any(len(own & other) >= min(_TELLING_SENTENCES, len(other)) for other in others)


def _replies(personas: list[tuple[str, ...]], chat: str) -> Iterator[Example]:
    turns = _TURN.findall(chat)
    texts, name = tuple(text.strip() for _, text in turns), letters(chat)
    for at in range(1, len(turns)):
        persona = personas[int(turns[at][0]) - 1]
        yield Example(texts[:at][-_HISTORY_TURNS:], texts[at], {"persona": persona}, name)


def _shows_its_persona(example: Example) -> bool:
    """Brackets hold a blank that the corpus left unfilled, such as [User 1's name]."""
    reply, persona = example.response, example.attributes["persona"]
    if "[" in reply or any(recites(reply, each) for each in persona):
        return False
    news = _content(reply) - _content(example.history[-1])
    return bool(news & _content(" ".join(persona)))


def _content(text: str) -> set[str]:
    return set(filter(is_content_word, re.findall(r"[\w']+", text.lower())))
