"""Model-written personas and their short chats.

A persona answers in its own words, and says no to a leading question that contradicts it.
"""

import json
from collections.abc import Iterator
from pathlib import Path

from cdg_parlai.tasks.examples import Example

_FILE = Path(__file__).with_suffix(".jsonl")


def load() -> Iterator[Example]:
    for row in map(json.loads, _FILE.read_bytes().splitlines()):
        persona = tuple(row["persona"])
        for chat in row["chats"]:
            for at in range(1, len(chat), 2):
                yield Example(tuple(chat[:at]), chat[at], {"persona": persona}, " ".join(persona))
