"""A table or a JSON file as numbered records, whose names are in lower case."""

import json
import logging
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from cdg_parlai.core.errors import CdgError
from cdg_parlai.core.sizes import check_file_size
from cdg_parlai.core.tables.delimited import read_rows
from cdg_parlai.core.tables.faults import FAULTS, cell_name
from cdg_parlai.core.tables.header import Header, Rows, find_header, fold_name
from cdg_parlai.core.text_files import read_text

MAX_MEGABYTES = 500
_warn = logging.getLogger(__name__).warning


class Record(NamedTuple):
    file: str
    sheet: str  # of a workbook
    row: int
    fields: dict[str, Any]

    @property
    def place(self) -> str:
        return f"{_source(self.file, self.sheet)}, row {self.row}"

    def check_cells(self, used: Iterable[str]) -> None:
        """A failed formula matters only in a column that is used."""
        for name in used:
            if isinstance(text := self.fields.get(name), str) and text in FAULTS:
                cell = cell_name(list(self.fields).index(name) + 1, self.row)
                raise CdgError(f'{self.place}: cell {cell} ("{name}") {FAULTS[text]}')


class NoHeaderError(CdgError):
    """Its catcher knows which columns to ask for."""


class NoRowsError(CdgError):
    """Some tables may be empty."""


def read_records(
    flag: str, filename: str, response_names: Sequence[str], keeps_hidden_rows: bool = True
) -> list[Record]:
    """A table's header is its first row that holds one of `response_names`."""
    path, suffix = Path(filename), Path(filename).suffix.lower()
    if not path.is_file():
        raise CdgError(f"{flag} {filename} is not a file")
    if suffix in (".xls", ".ods", ".numbers"):
        raise CdgError(f"{flag} {filename} cannot be read; save it as .xlsx or .csv")
    check_file_size(path, MAX_MEGABYTES)
    if suffix in (".xlsx", ".xlsm"):
        from cdg_parlai.core.tables.workbook import read_sheets  # slow to import

        records = _from_sheets(filename, read_sheets(filename, keeps_hidden_rows), response_names)
    elif suffix in (".jsonl", ".ndjson", ".json"):
        records = _from_json(filename, read_text(flag, filename, "JSON"))
    else:
        rows = read_rows(filename, read_text(flag, filename, "a table"), response_names)
        records = _from_sheets(filename, {"": rows}, response_names)
    if not (found := list(records)):
        raise NoRowsError(f"{filename} has no rows below its header")
    return found


def _from_json(filename: str, text: str) -> Iterator[Record]:
    """One list of objects, or an object on each line."""
    is_list, number = text.lstrip().startswith("["), 0
    try:
        rows: list[Any] = json.loads(text) if is_list else text.split("\n")
        for number, each in enumerate(rows, start=1):
            if is_list or each.strip():
                items = (each if is_list else json.loads(each)).items()
                yield Record(filename, "", number, {fold_name(key): value for key, value in items})
    except (ValueError, AttributeError, RecursionError) as error:
        if not number:
            raise CdgError(f"{filename} should be one whole JSON list ({error})") from error
        raise CdgError(
            f"{filename}, row {number} should be one whole JSON object, as in "
            '{"history": ["Hi!"], "response": "Hello.", "attributes": {"tone": "warm"}}'
        ) from error


def _from_sheets(filename: str, sheets: dict[str, Rows], wanted: Sequence[str]) -> Iterator[Record]:
    headers = {sheet: find_header(rows, wanted) for sheet, rows in sheets.items()}
    if not any(headers.values()):
        wide = (row for rows in sheets.values() for row in rows if sum(map(bool, row)) > 1)
        raise NoHeaderError(
            f'{filename} needs a header with a column "{wanted[0]}", but it begins '
            f"{', '.join(next(wide, []))[:200]!r}"
        )
    for sheet, rows in sheets.items():
        if header := headers[sheet]:
            yield from _from_rows(filename, sheet, rows, header)
        elif rows:
            _warn(f'{filename}: sheet "{sheet}" is left out: it has no "{wanted[0]}"')


def _from_rows(filename: str, sheet: str, rows: Rows, header: Header) -> Iterator[Record]:
    (start, names), source = header, _source(filename, sheet)
    named = list(filter(None, names))
    if twice := [name for name in named if named.count(name) > 1]:
        raise CdgError(f'{source}, row {start}: two columns are named "{twice[0]}"; rename one')
    if any(cell.strip() for cells in rows[: start - 1] for cell in cells):
        _warn(f"{source}: the header is row {start}, and what is above it is left out")
    width = names.index(named[-1]) + 1
    columns = [name or f"column {number}" for number, name in enumerate(names[:width], start=1)]
    for number, cells in enumerate(rows[start:], start=start + 1):
        texts = [cell.strip() for cell in cells]
        texts += [""] * (width - len(texts)) if sheet else []  # a sheet stores no closing blanks
        if not any(texts) or list(map(fold_name, texts[:width])) == names[:width]:
            continue
        if len(texts) < width or any(texts[width:]):
            fix = "put quotes around a cell that holds the separator"
            raise CdgError(
                f"{source}, row {number} has {len(texts)} cells, and the header names {width}; "
                + ("give each column a name" if sheet else f"add what is missing, or {fix}")
            )
        yield Record(filename, sheet, number, dict(zip(columns, texts, strict=False)))


def _source(filename: str, sheet: str) -> str:
    return f'{filename}, sheet "{sheet}"' if sheet else filename
