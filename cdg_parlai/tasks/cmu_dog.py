"""CMU DoG: turns by speakers who saw a film's document, each with the section on show."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from itertools import groupby
from pathlib import Path
from typing import Any

from cdg_parlai.tasks.corpus import damaged, fetch
from cdg_parlai.tasks.examples import hash_order

SPLITS = ("paper", "unseen_films")
_FOLDS = ("train", "valid", "test")
_HELD_OUT_FILMS = 4  # for validation, and as many for the test


@dataclass(frozen=True)
class GroundedTurn:
    film: str
    section: int
    passage: str
    history: tuple[str, ...]
    response: str


def load(datapath: str, split: str) -> dict[str, list[GroundedTurn]]:
    names = ["wiki_data.json", *(f"conversations/{fold}_deduped.json" for fold in _FOLDS)]
    folds = _read(*fetch("cmu_dog", datapath, "cmu_dog", names))
    if split == "paper":
        return folds
    turns = [turn for fold in folds.values() for turn in fold]
    films = hash_order({turn.film for turn in turns}, str)
    fold_of = dict(
        zip(films, ["test"] * _HELD_OUT_FILMS + ["valid"] * _HELD_OUT_FILMS, strict=False)
    )
    return {fold: [t for t in turns if fold_of.get(t.film, "train") == fold] for fold in _FOLDS}


@lru_cache(maxsize=1)
def _read(documents_file: Path, *fold_files: Path) -> dict[str, list[GroundedTurn]]:
    passages = {
        film: [_passage(document[str(section)]) for section in range(4)]
        for film, document in _read_json(documents_file).items()
    }
    return {
        fold: [
            turn for _, each in sorted(_read_json(path).items()) for turn in _turns(each, passages)
        ]
        for fold, path in zip(_FOLDS, fold_files, strict=True)
    }


def _read_json(path: Path) -> dict[str, Any]:
    try:
        return json.loads(path.read_bytes())
    except ValueError as error:
        raise damaged(path, f"is not JSON ({error})") from error


def _passage(section: str | dict[str, Any]) -> str:
    """A plot section is prose already. The first section is a table of facts."""
    if isinstance(section, dict):
        section = (
            f"{section['movieName']} ({section['year']}). Genre: {section['genre']}. "
            f"Director: {section['director']}. {section['introduction']} "
            f"Cast: {', '.join(section['cast'])}. Ratings: {', '.join(section['rating'])}. "
            f"Critics: {'; '.join(section['critical_response'])}"
        )
    return " ".join(section.split())


def _turns(conversation: dict[str, Any], passages: dict[str, list[str]]) -> Iterator[GroundedTurn]:
    film = str(conversation["wikiDocumentIdx"])
    spoken = (message for message in conversation["history"] if message["text"].strip())
    history: tuple[str, ...] = ()
    for speaker, run in groupby(spoken, key=lambda message: message["uid"]):
        messages = list(run)
        text = " ".join(word for message in messages for word in message["text"].split())
        if history and speaker in conversation["whoSawDoc"]:
            section = messages[0]["docIdx"]
            yield GroundedTurn(film, section, passages[film][section], history, text)
        history += (text,)
