"""A study's folder: what is to be rated, and each page of answers as it comes in."""

from collections.abc import Container, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from cdg_parlai.core.errors import CdgError
from cdg_parlai.crowdsourcing import files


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
    """task: on MTurk, the HIT that pays for it."""

    page: int
    rater: str
    answers: list[Answer]
    task: str = ""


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
        with files.reading(folder / "study.json") as found:
            items = [Item(**each) for each in found["items"]]
            study = cls(folder, found["settings"], found["systems"], items, found["pages"])
        for file in sorted(folder.glob("submissions/*.json")):
            study._keep(_submission(file))
        return study

    def save(self) -> None:
        content = {"settings": self.settings, "systems": self.systems, "pages": self.pages}
        files.write(self.folder / "study.json", content | {"items": list(map(asdict, self.items))})

    def record(self, page: int, rater: str, answers: Sequence[Answer], task: str = "") -> None:
        """A rater's first submission of a page is the one that counts."""
        file = self.folder / "submissions" / f"{page}-{files.name_for(rater)}.json"
        if not file.exists():
            files.write(file, asdict(Submission(page, rater, list(answers), task)))
        self._keep(_submission(file))

    def missing(self, raters: int, left_out: Container[str] = ()) -> dict[int, int]:
        """How many more raters each unfinished page needs."""
        counts = dict.fromkeys(range(len(self.pages)), raters)
        for page, rater in self.submissions:
            counts[page] -= rater not in left_out
        return {page: count for page, count in counts.items() if count > 0}

    def _keep(self, submission: Submission) -> None:
        self.submissions[submission.page, submission.rater] = submission


def _submission(file: Path) -> Submission:
    with files.reading(file) as row:
        row["answers"] = [Answer(**each) for each in row["answers"]]
        return Submission(**row)
