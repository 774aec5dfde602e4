"""The rows of an Excel workbook's visible sheets."""

import logging
import warnings
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import iterparse

import openpyxl
from openpyxl.utils import coordinate_to_tuple, range_boundaries
from openpyxl.utils.escape import unescape

from cdg_parlai.core.errors import CdgError
from cdg_parlai.core.tables.faults import UNCALCULATED
from cdg_parlai.core.tables.header import Rows
from cdg_parlai.core.tables.number_formats import shown


def read_sheets(filename: str, keeps_hidden_rows: bool) -> dict[str, Rows]:
    sheets = {}
    try:
        with Path(filename).open("rb") as file, warnings.catch_warnings():
            warnings.simplefilter("ignore")  # they are about what saving would lose
            for sheet in openpyxl.load_workbook(file, read_only=True, data_only=True).worksheets:
                if sheet.sheet_state == "visible":
                    rows, hidden = _rows(sheet)
                    for number in () if keeps_hidden_rows else hidden:
                        place = f'{filename}, sheet "{sheet.title}", row {number}'
                        logging.getLogger(__name__).warning(f"{place} is left out: it is hidden")
                        rows[number - 1] = []
                    sheets[sheet.title] = rows
                else:
                    notice = f'{filename}: sheet "{sheet.title}" is left out: it is hidden'
                    logging.getLogger(__name__).warning(notice)
    except Exception as error:  # openpyxl lets through whatever its parsers raise
        raise CdgError(f"{filename} is not an Excel workbook ({error}); save it again") from error
    return sheets


def _rows(sheet: Any) -> tuple[Rows, list[int]]:
    """Also the numbers of the hidden ones. A filter hides rows too, and looks no different."""
    hidden, number = [], 0
    sheet.reset_dimensions()  # some programs state them wrongly
    rows = [list(map(_text, cells)) for cells in sheet.rows]
    # A streamed sheet tells of neither merged cells nor formulas, so its XML is read for those.
    with sheet._get_source() as source:
        for _, element in iterparse(source):
            tag = element.tag.rpartition("}")[2]
            if tag == "c" and _is_uncalculated(element):
                row, column = coordinate_to_tuple(element.attrib["r"])
                _put(rows, row, column, UNCALCULATED)
            elif tag == "mergeCell":
                _label_rows(rows, element.attrib["ref"])
            elif tag == "row":
                number = int(element.get("r") or number + 1)
                if element.get("hidden") in ("1", "true") and any(
                    map(any, rows[number - 1 : number])
                ):
                    hidden.append(number)
                element.clear()
    return rows, hidden


def _text(cell: Any) -> str:
    if isinstance(cell.value, str):
        return unescape(cell.value).replace("\r\n", "\n").replace("\r", "\n")
    return shown(cell.value, cell.number_format)


def _is_uncalculated(cell: Any) -> bool:
    is_formula = cell.find("{*}f") is not None
    return is_formula and not cell.findtext("{*}v") and cell.get("t") != "str"  # "" is a result


def _label_rows(rows: Rows, merged: str) -> None:
    column, top, _, bottom = range_boundaries(merged)
    if top <= len(rows) and column <= len(rows[top - 1]):
        for number in range(top + 1, min(bottom, len(rows)) + 1):
            if any(rows[number - 1]):  # else the whole row is only the lower half of the one above
                _put(rows, number, column, rows[top - 1][column - 1])


def _put(rows: Rows, row: int, column: int, text: str) -> None:
    cells = rows[row - 1]
    cells += [""] * (column - len(cells))
    cells[column - 1] = text
