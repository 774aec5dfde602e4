"""Where each rater is in a study. It is on disk, so it outlasts a closed tab and a kill."""

from dataclasses import asdict, dataclass, field
from pathlib import Path

from cdg_parlai.crowdsourcing import files


@dataclass(frozen=True)
class Seat:
    """ticks: the options chosen so far on the open page, by "block/question"."""

    rater: str
    page: int | None = None
    ticks: dict[str, int] = field(default_factory=dict)
    chat: list[str] = field(default_factory=list)
    is_thanked: bool = False

    @property
    def is_begun(self) -> bool:
        return bool(self.ticks or self.chat)

    def moved_to(self, page: int | None) -> "Seat":
        return Seat(self.rater, page, is_thanked=self.is_thanked)

    def save(self, folder: Path) -> None:
        files.write(folder / "seats" / f"{files.name_for(self.rater)}.json", asdict(self))


def read_seats(folder: Path) -> dict[str, Seat]:
    seats = {}
    for file in sorted(folder.glob("seats/*.json")):
        with files.reading(file) as row:
            seats[row["rater"]] = Seat(**row)
    return seats
