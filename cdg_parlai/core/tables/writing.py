"""Rows as a CSV whose cells a spreadsheet shows as text, and never runs as formulas."""

import csv
import io
import re
from collections.abc import Iterable, Sequence

_FORMULA = re.compile(r"'*\s*[=+@-]")


def spreadsheet(rows: Iterable[Sequence[object]]) -> str:
    """With a byte-order mark, without which Excel misreads UTF-8."""
    text = io.StringIO()
    # All text is quoted, or a spreadsheet that splits at semicolons would find new cells in it.
    writer = csv.writer(text, quoting=csv.QUOTE_NONNUMERIC)
    writer.writerows([_inert(cell) for cell in row] for row in rows)
    return "\ufeff" + text.getvalue()


def as_written(cell: str) -> str:
    """A cell's text before `spreadsheet` marked it."""
    return cell.removeprefix("'") if _FORMULA.match(cell) else cell


def _inert(cell: object) -> object:
    return f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell
