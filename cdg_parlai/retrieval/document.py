"""A document, whatever its format. Readers fill it, and the cutter makes passages from it.

A link stands in its text as `words (address)`: see `core/links.py`.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

# Below the six levels that a format can state come those that are told from the text.
UNSTYLED_LEVEL, QUESTION_LEVEL = 7, 8


class Place(NamedTuple):
    unit: str  # such as "page" or "line"
    first: int
    last: int

    @classmethod
    def at(cls, unit: str, number: int) -> "Place":
        return cls(unit, number, number)

    def through(self, other: "Place") -> "Place":
        return Place(self.unit, min(self.first, other.first), max(self.last, other.last))

    def __str__(self) -> str:
        if self.first == self.last:
            return f"{self.unit} {self.first}"
        return f"{self.unit}s {self.first} to {self.last}"


@dataclass(frozen=True)
class Heading:
    """It heads what follows, up to the next heading of its level or above."""

    text: str
    level: int
    place: Place


@dataclass(frozen=True)
class Paragraph:
    text: str  # on one line
    place: Place
    bold: str = ""  # the start of the text, if that is in bold


@dataclass(frozen=True)
class Code:
    text: str
    place: Place


@dataclass(frozen=True)
class Item:
    marker: str  # "-", or its number as in "3."
    blocks: list["Block"]
    place: Place


@dataclass(frozen=True)
class Section:
    """A heading whose reach the file states, such as a question with its folded answer."""

    text: str
    blocks: list["Block"]
    place: Place


@dataclass(frozen=True, eq=False)
class Cell:
    """One that spans rows or columns is the same object in each."""

    text: str
    is_header: bool = False


class Row(NamedTuple):
    cells: list[Cell]
    place: Place


@dataclass(frozen=True)
class Table:
    rows: list[Row]
    place: Place


Block = Heading | Paragraph | Code | Item | Section | Table


@dataclass(frozen=True)
class Document:
    blocks: list[Block] = field(default_factory=list)
    title: str = ""  # if the file states one apart from its headings
    url: str = ""


def nested(indented: Iterable[tuple[float, Block]]) -> list[Block]:
    """Puts each block inside the last item that is less indented than it."""
    blocks: list[Block] = []
    open_items: list[tuple[float, Item]] = []
    for indent, block in indented:
        while open_items and (open_items[-1][0] >= indent or isinstance(block, Heading)):
            open_items.pop()
        (open_items[-1][1].blocks if open_items else blocks).append(block)
        if isinstance(block, Item):
            open_items.append((indent, block))
    return blocks
