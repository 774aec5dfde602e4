"""A page's tables: those drawn with rules, and those whose cells only line up."""

from collections import defaultdict
from collections.abc import Iterator, Set
from dataclasses import dataclass
from functools import reduce
from itertools import groupby
from typing import Any

from cdg_parlai.retrieval.document import Cell
from cdg_parlai.retrieval.readers.pdf.runs import Box
from cdg_parlai.retrieval.readers.pdf.stanzas import Stanza, beside, joined

_RULE_WIDTH, _SLACK = 3, 4  # points


@dataclass(frozen=True)
class Grid:
    rows: list[list[Cell]]
    box: Box


def ruled_cells(page: Any) -> list[list[Box]]:
    """For each table that has rules between both its rows and its columns, its cells."""

    def is_rule(shape: dict[str, Any]) -> bool:
        if shape["object_type"] not in ("line", "rect", "curve"):
            return False
        return shape["stroke"] or min(shape["width"], shape["height"]) < _RULE_WIDTH

    tables = [[Box(*cell) for cell in each.cells] for each in page.filter(is_rule).find_tables()]
    return [x for x in tables if len({c.left for c in x}) > 1 and len({c.top for c in x}) > 1]


def with_tables(
    stanzas: list[Stanza], ruled: list[list[Box]], words: Set[str]
) -> Iterator[Stanza | Grid]:
    table_of = {cell: number for number, cells in enumerate(ruled) for cell in cells}
    contents: dict[int, dict[Box, list[Stanza]]] = defaultdict(lambda: defaultdict(list))
    for stanza in stanzas:
        if cell := stanza.first.cell:
            contents[table_of[cell]][cell].append(stanza)
    for cell, own in groupby(stanzas, lambda stanza: stanza.first.cell):
        if cell is None:
            yield from _aligned(list(own), words)
        elif filled := contents.pop(table_of[cell], None):
            yield _ruled(ruled[table_of[cell]], filled, words)


def _ruled(boxes: list[Box], filled: dict[Box, list[Stanza]], words: Set[str]) -> Grid:
    lefts, tops = sorted({box.left for box in filled}), sorted({box.top for box in filled})
    rows = [[Cell("") for _ in lefts] for _ in tops]
    for box, stanzas in filled.items():
        cell = _cell(stanzas, words)
        for row in (at for at, top in enumerate(tops) if box.top <= top < box.bottom - 1):
            for column in (at for at, left in enumerate(lefts) if box.left <= left < box.right - 1):
                rows[row][column] = cell
    return Grid(rows, Box.around(boxes))


def _aligned(stanzas: list[Stanza], words: Set[str]) -> Iterator[Stanza | Grid]:
    rows: list[list[Stanza]] = []
    for stanza in stanzas:
        last = rows[-1][-1].box if rows else None
        if not last or stanza.box.left < last.right - 1 or not stanza.box.shares_rows(last):
            rows.append([])
        rows[-1].append(stanza)
    for has_cells, run in groupby(rows, lambda row: len(row) > 1):
        own = list(run)
        columns = _columns([stanza for row in own for stanza in row])
        if not has_cells or len(own) < 2 or len(columns) < 2 or _is_prose(own):
            yield from _as_text(own, columns)
            continue
        cells = [
            [_cell([x for x in row if x.box.shares_columns(column)], words) for column in columns]
            for row in own
        ]
        yield Grid(cells, Box.around(columns))


def _columns(stanzas: list[Stanza]) -> list[Box]:
    columns: list[Box] = []
    for box in sorted((stanza.box for stanza in stanzas), key=lambda box: box.left):
        if columns and box.shares_columns(columns[-1]):
            box = Box.around([columns.pop(), box])
        columns.append(box)
    return columns


def _is_prose(rows: list[list[Stanza]]) -> bool:
    """Columns of text that were drawn a line of each at a time."""
    firsts = [row[0].text for row in rows]
    runs_on = sum(text[0].islower() for text in firsts) >= len(firsts) / 3
    return runs_on and sum(len(text.split()) for text in firsts) >= 3.5 * len(firsts)


def _as_text(rows: list[list[Stanza]], columns: list[Box]) -> Iterator[Stanza]:
    if len(rows) > 1 and len(columns) > 1 and len(rows[0]) > 1:
        for column in columns:
            own = [each for row in rows for each in row if each.box.shares_columns(column)]
            yield Stanza([line for each in own for line in each.lines], column)
        return
    for row in rows:
        parts = row[:1]
        for stanza in row[1:]:
            last = parts[-1].lines[-1].box
            is_same_line = (
                last.shares_rows(stanza.first.box) and stanza.first.box.left >= last.right - 1
            )
            parts.append(beside(parts.pop(), stanza) if is_same_line else stanza)
        yield from parts


def _cell(stanzas: list[Stanza], words: Set[str]) -> Cell:
    lines = [f"{line.marker} {line.text}".strip() for each in stanzas for line in each.lines]
    text = reduce(lambda start, line: joined(start, line, words), lines) if lines else ""
    return Cell(text, bool(stanzas) and all(each.is_bold for each in stanzas))
