"""A study's folder: what is to be rated, and each page of answers as it comes in."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from cdg_parlai.core.errors import CdgError
from cdg_parlai.core.saving import replacing

VERSION = 1
_FORMAT = "cdg_parlai study"


@dataclass(frozen=True)
class Item:
    """A context, with each system's reply. A chat has one system, and no history or reply yet."""

    history: list[str]
    attributes: dict[str, Any]
    knowledge: str | None
    replies: dict[str, str]
    reference: str | None = None


@dataclass(frozen=True)
class Answer:
    """The options chosen, from 1, about one reply or one pair.

    systems: all that gave the one text, or the pair's from left to right.
    expected: in an attention check, the option that it asks for.
    """

    item: int
    history: list[str]
    texts: list[str]
    systems: list[str]
    choices: dict[str, int]
    expected: int | None = None


@dataclass(frozen=True)
class Submission:
    page: int
    rater: str
    answers: list[Answer]


@dataclass
class Study:
    """pages: the numbers of the items that a rater gets together."""

    folder: Path
    settings: dict[str, Any]
    systems: list[str]
    items: list[Item]
    pages: list[list[int]]
    submissions: dict[tuple[int, str], Submission] = field(default_factory=dict)

    @property
    def protocol(self) -> str:
        return self.settings["protocol"]

    @staticmethod
    def exists(folder: Path) -> bool:
        return (folder / "study.json").exists()

    @classmethod
    def open(cls, folder: Path) -> "Study":
        if not cls.exists(folder):
            raise CdgError(f"--study {folder} holds no study.json; name a study's folder")
        found = _read(folder / "study.json")
        items = [Item(**each) for each in found["items"]]
        study = cls(folder, found["settings"], found["systems"], items, found["pages"])
        for file in sorted(folder.glob("submissions/*.json")):
            row = _read(file)
            answers = [Answer(**each) for each in row["answers"]]
            study.submissions[row["page"], row["rater"]] = Submission(
                row["page"], row["rater"], answers
            )
        return study

    def save(self) -> None:
        content = {"settings": self.settings, "systems": self.systems, "pages": self.pages}
        _write(self.folder / "study.json", content | {"items": list(map(asdict, self.items))})

    def record(self, page: int, rater: str, answers: Sequence[Answer]) -> None:
        """A rater's first submission of a page is the one that counts."""
        if (page, rater) not in self.submissions:
            submission = Submission(page, rater, list(answers))
            name = hashlib.sha256(ascii(rater).encode()).hexdigest()[:16]
            _write(self.folder / "submissions" / f"{page}-{name}.json", asdict(submission))
            self.submissions[page, rater] = submission

    def missing(self, raters: int) -> dict[int, int]:
        """How many more raters each unfinished page needs."""
        counts = dict.fromkeys(range(len(self.pages)), raters)
        for page, _ in list(self.submissions):
            counts[page] -= 1
        return {page: count for page, count in counts.items() if count > 0}


def _write(path: Path, content: dict[str, Any]) -> None:
    with replacing(path) as file:
        file.write(json.dumps({"format": _FORMAT, "version": VERSION} | content, indent=1).encode())


def _read(path: Path) -> dict[str, Any]:
    try:
        content = json.loads(path.read_bytes())
        kind, version = content["format"], content["version"]
    except (OSError, ValueError, LookupError, TypeError) as error:
        raise CdgError(f"{path} is damaged, or is not a study's; restore it or move it") from error
    if (kind, version) != (_FORMAT, VERSION):
        raise CdgError(f"{path} is a {kind} of version {version}; this release reads {VERSION}")
    return content
