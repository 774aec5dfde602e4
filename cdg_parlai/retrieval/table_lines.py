"""A table as lines that are true alone, such as "Region: UK; Service: Express; Price: £9"."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from cdg_parlai.retrieval.document import Cell, Place, Row, Table

_VALUE = re.compile(r"\d|[✓✔✅✗✘❌]|^(?:yes|no|free)$", re.IGNORECASE)
_FIGURE = re.compile(r"[£$€]|(?<![A-Za-z])\d|[✓✔✅✗✘❌]|^(?:yes|no)$", re.IGNORECASE)
_USUAL_NAMES = {"price", "cost", "fee", "charge", "rate", "amount", "discount", "value", "time"}
_USUAL_NAMES |= {"hours", "opening hours", "description", "details", "meaning", "answer", "notes"}


class TableLine(NamedTuple):
    parts: list[str]  # the first names the row
    separator: str
    place: Place
    above: tuple[str, ...]  # the earlier lines that it needs


def table_lines(table: Table) -> Iterator[TableLine]:
    rows = [row for row in table.rows if any(cell.text for cell in row.cells)]
    title: tuple[str, ...] = ()
    if rows and _is_banner(rows[0]):
        title = (_texts(rows[0].cells)[0],)
        yield TableLine([*title], "", rows.pop(0).place, ())
    headers = rows[: _header_count(rows)]
    names = _column_names(headers)
    used: set[int] = set()
    banner: tuple[str, ...] = ()
    first: tuple[str, ...] = ()  # with no header that is certain, the first row may be one
    for row in rows[len(headers) :]:
        if _is_banner(row):
            banner = (_texts(row.cells)[0],)
            yield TableLine([*banner], "", row.place, title)
        elif not names:
            parts, separator = _unnamed(row.cells)
            yield TableLine(parts, separator, row.place, title + first + banner)
            first = first or ((separator.join(parts),) if separator == " | " else ())
        elif all(_texts(row.cells) != _texts(header.cells) for header in headers):
            yield TableLine(_named(row.cells, names), "; ", row.place, title + banner)
            used.update(at for at, cell in enumerate(row.cells) if cell.text)
    if unused := [name for at, name in enumerate(names) if name and at not in used]:
        yield TableLine(unused, " | ", headers[0].place, title)


def _is_banner(row: Row) -> bool:
    return len(row.cells) > 1 and len(set(row.cells)) == 1


def _header_count(rows: list[Row]) -> int:
    count = 0
    while count < len(rows) and _is_marked_header(rows[count]):
        count += 1
    if count == len(rows):  # every cell is marked, so the marks say nothing
        count = 0
    if not count and len(rows) > 1 and _looks_like_a_header(rows):
        count = 1
    if count == 1 and len(rows) > 2 and _subdivides(rows[1], rows[0]):
        count = 2
    return count


def _is_marked_header(row: Row) -> bool:
    filled = [cell for cell in row.cells if cell.text]
    is_label = len(filled) == 1 and filled[0] is row.cells[0] and len(row.cells) > 1
    return all(cell.is_header for cell in filled) and not is_label and not _is_banner(row)


def _looks_like_a_header(rows: list[Row]) -> bool:
    """Three names over figures, or a usual one. "Monday | Closed" over "Friday | 9 to 5" is not."""
    names = _texts(rows[0].cells)
    below = {text for row in rows[1:] for text in _texts(row.cells)}
    is_whole = all(cell.text for cell in rows[0].cells[1:]) and len(set(names)) == len(names)
    if not is_whole or any(map(_FIGURE.search, names)) or not below.isdisjoint(names[1:]):
        return False
    is_wide = len(rows[0].cells) > 2 and any(map(_VALUE.search, below))
    return is_wide or any(name.lower() in _USUAL_NAMES for name in names[1:])


def _subdivides(row: Row, header: Row) -> bool:
    """The header has a cell over several columns, and the row names no subject of its own."""
    has_groups = len(set(header.cells)) < len(header.cells)
    return has_groups and (row.cells[0] is header.cells[0] or not row.cells[0].text)


def _column_names(headers: list[Row]) -> list[str]:
    width = max((len(row.cells) for row in headers), default=0)
    columns = ([c for row in headers for c in row.cells[at : at + 1]] for at in range(width))
    return [" ".join(_texts(column)).rstrip(":") for column in columns]


def _named(cells: list[Cell], names: list[str]) -> list[str]:
    pairs = dict.fromkeys(zip([*names, *[""] * len(cells)], cells, strict=False))
    return [f"{name}: {cell.text}" if name else cell.text for name, cell in pairs if cell.text]


def _unnamed(cells: list[Cell]) -> tuple[list[str], str]:
    texts = _texts(cells)
    if len(cells) == 2 == len(texts) and (cells[0].is_header or texts[0].endswith(":")):
        return [texts[0].rstrip(":") or texts[0], texts[1]], ": "
    return [cell.text for cell in cells], " | "  # an empty cell keeps the others in their columns


def _texts(cells: list[Cell]) -> list[str]:
    return [cell.text for cell in dict.fromkeys(cells) if cell.text]
