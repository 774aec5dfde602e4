"""The rows of a text whose cells are parted by commas, semicolons, tabs or bars."""

import csv
import io
import re
from collections.abc import Iterator, Sequence
from itertools import islice

from cdg_parlai.core.errors import CdgError
from cdg_parlai.core.tables.header import TITLE_ROWS, Header, Rows, find_header

_SEPARATORS = ",;\t|"
_WELL_QUOTED = re.compile(r'"[^"]*(?:""[^"]*)*"')


def read_rows(filename: str, text: str, wanted: Sequence[str]) -> Rows:
    """With no header of `wanted` names, only the top rows, for the message that says so."""
    csv.field_size_limit(max(csv.field_size_limit(), len(text)))
    tops = {each: list(islice(_reader(text, each), TITLE_ROWS)) for each in _SEPARATORS}
    headers = {each: found for each, top in tops.items() if (found := find_header(top, wanted))}
    if not headers:
        return max(tops.values(), key=lambda top: len(next(filter(None, top), ())))
    separator = max(headers, key=lambda each: len(headers[each].names))
    if separator == "\t" and _is_unquoted(lines := _split_at_tabs(text), headers[separator]):
        return lines
    rows: Rows = []
    try:
        rows.extend(_reader(text, separator, strict=True))
    except csv.Error as error:
        raise CdgError(
            f'{filename}, row {len(rows) + 1}: a " is unclosed or stray ({error}); put the whole '
            'cell in quotes, and write a " inside it as ""'
        ) from error
    return rows


def _reader(text: str, separator: str, strict: bool = False) -> Iterator[list[str]]:
    return csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True, strict=strict)


def _split_at_tabs(text: str) -> Rows:
    return [[cell.strip() for cell in line.split("\t")] for line in text.split("\n")]


def _is_unquoted(lines: Rows, header: Header) -> bool:
    """Each line is a whole row, and some quote cannot be the work of a program that quotes."""
    rows = list(filter(any, lines[header.number :]))
    quoted = (cell for row in rows for cell in row if cell.startswith('"'))
    is_whole = all(len(row) >= len(header.names) for row in rows)
    return is_whole and not all(map(_WELL_QUOTED.fullmatch, quoted))
