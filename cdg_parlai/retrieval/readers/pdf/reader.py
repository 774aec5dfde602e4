"""From a PDF's pages to a document."""

import logging
import re
from collections import Counter
from functools import partial
from pathlib import Path
from typing import Any

import pdfplumber
from pdfminer.pdfdocument import PDFEncryptionError
from pdfminer.pdftypes import PDFStream, resolve1
from pdfplumber.utils.exceptions import PdfminerException

from cdg_parlai.core.errors import CdgError
from cdg_parlai.core.sizes import check_size
from cdg_parlai.retrieval.document import Document
from cdg_parlai.retrieval.readers.pdf.blocks import blocks_of, typed_blocks
from cdg_parlai.retrieval.readers.pdf.furniture import Sheet, without_furniture
from cdg_parlai.retrieval.readers.pdf.lean_page import LeanPage
from cdg_parlai.retrieval.readers.pdf.runs import Box, read_runs
from cdg_parlai.retrieval.readers.pdf.stanzas import line_pitch, stanzas_of
from cdg_parlai.retrieval.readers.pdf.tables import ruled_cells, with_tables

_OCR = "run it through OCR, or save it again from its source"


def read(file: Path, megabytes: float) -> list[Document]:
    sheets, ruled = _read_pages(file, megabytes)
    sizes: Counter[float] = Counter()
    for run in (run for sheet in sheets for run in sheet.runs):
        sizes[run.size] += len(run.text)
    if not sizes:
        raise CdgError(f"{file} has no text, as a scan has none; {_OCR}")
    if sum(run.text.count("\ufffd") for each in sheets for run in each.runs) > sizes.total() / 5:
        raise CdgError(f"{file} has fonts that do not say which letters they draw; {_OCR}")
    body_size = sizes.most_common(1)[0][0]
    pages = without_furniture(sheets, body_size)
    if all(run.is_monospaced and run.size == body_size for runs in pages for run in runs):
        return [Document(typed_blocks(pages))]
    pitch = line_pitch(pages)
    words = {
        word for runs in pages for run in runs for word in re.findall(r"\w+", run.text.lower())
    }
    parts = [
        list(with_tables(stanzas_of(runs, pitch), cells, words))
        for runs, cells in zip(pages, ruled, strict=True)
    ]
    return [Document(blocks_of(parts, body_size, words))]


def _read_pages(file: Path, megabytes: float) -> tuple[list[Sheet], list[list[list[Box]]]]:
    sheets, ruled, scans, unpacked = [], [], [], 0
    try:
        with pdfplumber.open(file, raise_unicode_errors=False) as pdf:
            for page in (LeanPage(pdf, each.page_obj, each.page_number) for each in pdf.pages):
                unpacked += _unpacked_size(page)
                check_size(f"{file}, unpacked,", unpacked, megabytes)
                ruled.append(tables := ruled_cells(page))
                areas = [(Box.around(cells), cells) for cells in tables]
                sheets.append(Sheet(page.height, read_runs(page, partial(_cell_at, areas))))
                scans += [page.page_number] if page.images and len(sheets[-1].runs) < 2 else []
                page.close()
    except PdfminerException as error:
        if isinstance(error.args[0], MemoryError):
            raise MemoryError from error
        if isinstance(error.args[0], PDFEncryptionError):
            raise CdgError(f"{file} is encrypted; save it with no password") from error
        raise CdgError(f"{file} is damaged, or is not a PDF ({error}); save it again") from error
    if scans and any(sheet.runs for sheet in sheets):
        pages = ", ".join(map(str, scans))
        logging.getLogger(__name__).warning(
            f"{file}: a scan or a picture fills page {pages}; {_OCR}"
        )
    return sheets, ruled


def _unpacked_size(page: Any) -> int:
    streams = map(resolve1, page.page_obj.contents)
    return sum(len(each.get_data()) for each in streams if isinstance(each, PDFStream))


def _cell_at(tables: list[tuple[Box, list[Box]]], letter: Box) -> Box | None:
    cells = (cell for area, own in tables if area.holds(letter) for cell in own)
    return next((cell for cell in cells if cell.holds(letter)), None)
