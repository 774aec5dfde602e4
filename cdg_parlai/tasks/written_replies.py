"""Model-written replies to DailyDialog's turns, each made of a reaction and a move.

The corpus shows each turn under one combination, so it never shows what one attribute alone does.
Here a turn has a sentence for each emotion and another for each act, and any two make a reply.
The file names each turn by a digest, and holds none of the corpus's text.
"""

import json
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from random import Random

from cdg_parlai.core.digests import digest
from cdg_parlai.tasks.examples import Example, Folds, letters

_FILE = Path(__file__).with_suffix(".jsonl")
_TURNS_NAMED = 3


def name_of(history: Sequence[str]) -> str:
    return digest([letters(turn) for turn in history[-_TURNS_NAMED:]])


def for_training(folds: Folds, replies: Iterable[Example]) -> Iterator[Example]:
    """replies: all in the corpus. None is in a combination or a dialogue that `folds` hold out."""
    seen = {example.combination for example in folds["train"]}
    held = {example.conversation for example in folds["valid"] + folds["test"]}
    trained = {example.conversation for example in folds["train"]} - held
    turns = {name_of(each.history): each for each in replies if each.conversation in trained}
    for row in map(json.loads, _FILE.read_bytes().splitlines()):
        reactions, moves = row["reactions"], row["moves"]
        used, random = Counter[str](), Random(row["after"])
        for emotion in random.sample([*reactions], len(reactions)) if row["after"] in turns else ():
            acts = [act for act in random.sample([*moves], len(moves)) if (emotion, act) in seen]
            used[act := min(acts, key=used.__getitem__)] += 1
            text, attributes = (
                f"{reactions[emotion]} {moves[act]}",
                {"emotion": emotion, "act": act},
            )
            yield replace(turns[row["after"]], response=text, attributes=attributes)
