"""Model-written replies to DailyDialog's turns. Several to each, an attribute apart.

The corpus shows each turn under one combination, so it never shows what one attribute alone does.
The file names each turn by a digest, and holds none of the corpus's text.
"""

import json
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from cdg_parlai.core.digests import digest
from cdg_parlai.tasks.examples import Example, Folds, letters

_FILE = Path(__file__).with_suffix(".jsonl")
_TURNS_READ = 3  # by their writer


def name_of(history: Sequence[str]) -> str:
    return digest([letters(turn) for turn in history[-_TURNS_READ:]])


def for_training(folds: Folds, replies: Iterable[Example]) -> Iterator[Example]:
    """replies: all in the corpus. None is in a combination or a dialogue that `folds` hold out."""
    seen = {example.combination for example in folds["train"]}
    held = {example.conversation for example in folds["valid"] + folds["test"]}
    trained = {example.conversation for example in folds["train"]} - held
    turns = {name_of(each.history): each for each in replies if each.conversation in trained}
    for row in map(json.loads, _FILE.read_bytes().splitlines()):
        for emotion, act, text in row["replies"] if row["after"] in turns else ():
            if (emotion, act) in seen:
                attributes = {"emotion": emotion, "act": act}
                yield replace(turns[row["after"]], response=text, attributes=attributes)
