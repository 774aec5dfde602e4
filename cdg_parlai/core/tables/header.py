"""Finds the row that names a table's columns."""

from collections.abc import Iterable, Sequence
from itertools import islice
from typing import NamedTuple

TITLE_ROWS = 20  # that may stand above the header

Rows = list[list[str]]  # the row that a spreadsheet numbers 1 comes first


class Header(NamedTuple):
    number: int
    names: list[str]


def fold_name(name: object) -> str:
    return " ".join(str(name).split()).lower()


def find_header(rows: Iterable[Sequence[str]], wanted: Sequence[str]) -> Header | None:
    """The first row of several cells that holds one of the `wanted` names."""
    for number, cells in enumerate(islice(rows, TITLE_ROWS), start=1):
        names = list(map(fold_name, cells))
        if set(names) & set(wanted) and sum(map(bool, names)) > 1:
            return Header(number, names)
    return None
