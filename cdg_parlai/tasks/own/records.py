"""A table or a JSON Lines file as numbered records, whose names are in lower case."""

import csv
import io
import json
import zipfile
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from parlai.utils import logging

from cdg_parlai.core.errors import CdgError
from cdg_parlai.core.text_files import read_text

MAX_MEGABYTES = 500
_SEPARATORS = ",;\t|"
_TITLE_ROWS = 20  # that may stand above the header

Cells = tuple[int, Sequence[Any]]  # a row's number and its cells


class Record(NamedTuple):
    place: str
    fields: dict[str, Any]


def fold_name(name: object) -> str:
    return " ".join(str(name).split()).lower()


def read_records(flag: str, filename: str, response_names: Sequence[str]) -> list[Record]:
    """A table's header is its first row that holds one of `response_names`."""
    path = Path(filename)
    if not path.is_file():
        raise CdgError(f"{flag} {filename} is not a file")
    _check_size(filename, path.stat().st_size)
    suffix = path.suffix.lower()
    if suffix in (".xls", ".ods", ".numbers"):
        raise CdgError(f"{flag} {filename} cannot be read; save it as .xlsx or .csv")
    if suffix in (".xlsx", ".xlsm"):
        records = _from_workbook(filename, response_names)
    else:
        text = read_text(flag, filename, "a table or JSON Lines")
        is_json = suffix in (".jsonl", ".ndjson", ".json")
        records = (
            _from_json(filename, text) if is_json else _from_csv(filename, text, response_names)
        )
    if not (found := list(records)):
        raise CdgError(f"{filename} has no rows below its header")
    return found


def _from_json(filename: str, text: str) -> Iterator[Record]:
    if text.lstrip().startswith("["):
        raise CdgError(f"{filename} is one JSON list; write an object on each line, with no [ or ]")
    for number, line in enumerate(text.split("\n"), start=1):
        if line.strip():
            place = f"{filename}, row {number}"
            try:
                fields = {fold_name(name): value for name, value in json.loads(line).items()}
            except (ValueError, AttributeError, RecursionError) as error:
                raise CdgError(
                    f"{place} should be one whole JSON object, as in "
                    '{"history": ["Hi!"], "response": "Hello.", "attributes": {"tone": "warm"}}'
                ) from error
            yield Record(place, fields)


def _from_csv(filename: str, text: str, names: Sequence[str]) -> Iterator[Record]:
    csv.field_size_limit(max(csv.field_size_limit(), len(text)))

    def top(separator: str) -> list[Cells]:
        rows = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
        return list(enumerate(islice(rows, _TITLE_ROWS), start=1))

    # The header's own separator makes it the widest.
    tops = {separator: top(separator) for separator in _SEPARATORS}
    separator = max(tops, key=lambda each: len(_header(tops[each], names)[1]))
    if not _header(tops[separator], names)[1]:
        raise _no_header(filename, [row for rows in tops.values() for row in rows], names)
    return _from_cells(filename, list(_csv_rows(filename, text, separator)), names)


def _csv_rows(filename: str, text: str, separator: str) -> Iterator[Cells]:
    rows = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True, strict=True)
    number = 0
    try:
        for number, cells in enumerate(rows, start=1):
            yield number, cells
    except csv.Error as error:
        raise CdgError(
            f'{filename}, row {number + 1}: a " is unclosed or stray ({error}); put the whole '
            'cell in quotes, and write a " inside it as ""'
        ) from error


def _from_workbook(filename: str, names: Sequence[str]) -> Iterator[Record]:
    import openpyxl  # slow to import, and seldom needed

    try:
        with zipfile.ZipFile(filename) as archive:
            _check_size(filename, sum(part.file_size for part in archive.infolist()))
        book = openpyxl.load_workbook(io.BytesIO(Path(filename).read_bytes()), True, data_only=True)
        sheets = {}
        for sheet in book.worksheets:
            sheet.reset_dimensions()  # some programs state them wrongly
            sheets[sheet.title] = list(enumerate(sheet.values, start=1))
    except (zipfile.BadZipFile, KeyError, OSError, SyntaxError) as error:
        raise CdgError(f"{filename} is not an Excel workbook ({error}); save it again") from error
    tables = {title: rows for title, rows in sheets.items() if _header(rows, names)[1]}
    if not tables:
        raise _no_header(filename, [row for rows in sheets.values() for row in rows], names)
    for title, rows in sheets.items():
        if title in tables:
            blanks = [None] * len(_header(rows, names)[1])  # a sheet stores none at a row's end
            padded = [(number, [*cells, *blanks[len(cells) :]]) for number, cells in rows]
            yield from _from_cells(f'{filename}, sheet "{title}"', padded, names)
        elif rows:
            logging.warning(f'{filename}: sheet "{title}" is left out: it has no "{names[0]}"')


def _from_cells(source: str, rows: Sequence[Cells], names: Sequence[str]) -> Iterator[Record]:
    start, header = _header(rows, names)
    named = [name for name in header if name]
    if twice := [name for name in named if named.count(name) > 1]:
        raise CdgError(f'{source}, row {start}: two columns are named "{twice[0]}"; rename one')
    if any(any(_texts(cells)) for _, cells in rows[: start - 1]):
        logging.warning(f"{source}: the header is row {start}, and what is above it is left out")
    width = header.index(named[-1]) + 1
    columns = [name or f"column {number}" for number, name in enumerate(header[:width], start=1)]
    for number, cells in rows[start:]:
        place, texts = f"{source}, row {number}", _texts(cells)
        if not any(texts) or list(map(fold_name, texts)) == header:
            continue
        if len(texts) < width or any(texts[width:]):
            raise CdgError(
                f"{place} has {len(texts)} cells, and the header names {width}; add what is "
                "missing, or put quotes around a cell that holds the separator"
            )
        yield Record(place, dict(zip(columns, texts, strict=False)))


def _header(rows: Iterable[Cells], names: Sequence[str]) -> tuple[int, list[str]]:
    for number, cells in islice(rows, _TITLE_ROWS):
        header = list(map(fold_name, _texts(cells)))
        if set(header) & set(names) and sum(map(bool, header)) > 1:
            return number, header
    return 0, []


def _no_header(filename: str, rows: Sequence[Cells], names: Sequence[str]) -> CdgError:
    wide = (_texts(cells) for _, cells in sorted(rows, key=lambda row: row[0]))
    found = next((cells for cells in wide if sum(map(bool, cells)) > 1), [])
    return CdgError(
        f'{filename} needs a header with a column "{names[0]}" and one for the history, but it '
        f"begins {', '.join(found)[:200]!r}; name the columns with --cdg-response-column and "
        "--cdg-history-column"
    )


def _texts(cells: Sequence[Any]) -> list[str]:
    return ["" if cell is None else str(cell).strip() for cell in cells]


def _check_size(filename: str, size: int) -> None:
    if size > MAX_MEGABYTES * 1e6:
        raise CdgError(f"{filename} holds over {MAX_MEGABYTES} MB; split it, or draw a sample")
