"""The owner's sheet of pinned answers, and of topics that go to a person."""

import logging
import re
import threading
from pathlib import Path
from typing import NamedTuple

from cdg_parlai.core.errors import CdgError
from cdg_parlai.core.folders import stamp
from cdg_parlai.core.saving import write_text
from cdg_parlai.core.sizes import check_file_size
from cdg_parlai.core.tables.cells import yes_or_no
from cdg_parlai.core.tables.delimited import read_rows
from cdg_parlai.core.tables.header import Rows, find_header
from cdg_parlai.core.tables.records import NoRowsError, Record, read_records
from cdg_parlai.core.tables.writing import as_written, spreadsheet
from cdg_parlai.core.text_files import read_text

VERSION = "1"
MAX_PINS, MAX_CHARACTERS, _MAX_MEGABYTES = 5000, 4000, 10
_COLUMNS = ["question", "answer", "hand_off", "version"]
_WANTED = _COLUMNS[:1]


class Pin(NamedTuple):
    question: str
    answer: str
    hand_off: bool = False  # then the question is an example of a topic, and may have no answer

    def checked(self) -> "Pin":
        if not self.question:
            raise CdgError('"question" is empty')
        if not (self.answer or self.hand_off):
            raise CdgError('"answer" is empty; write one, or set "hand_off" to yes')
        if max(len(self.question), len(self.answer)) > MAX_CHARACTERS:
            raise CdgError(f"a question or an answer may have {MAX_CHARACTERS:,} characters")
        return self


class PinSheet:
    """It need not exist. While an edit has left it unreadable, the last good pins hold."""

    def __init__(self, path: Path) -> None:
        self.path, self._lock = path, threading.RLock()
        self._stamp, self._pins = stamp(path), self._read()
        self.problem = ""

    def pins(self) -> tuple[Pin, ...]:
        with self._lock:
            if (now := stamp(self.path)) != self._stamp:
                self._stamp = now
                try:
                    self._pins, self.problem = self._read(), ""
                except CdgError as error:
                    self.problem = str(error)
                    logging.getLogger(__name__).warning(f"{error}; the earlier pins still hold")
            return self._pins

    def put(self, pin: Pin) -> None:
        """In place of any pin of the same question."""
        question, answer, hand_off = pin.checked()
        cells = question, answer, "yes" * hand_off, VERSION
        self._rewrite(question, dict(zip(_COLUMNS, cells, strict=True)))

    def remove(self, question: str) -> None:
        self._rewrite(question, {})

    def _rewrite(self, question: str, new: dict[str, str]) -> None:
        """The owner's title, own columns and other rows stay."""
        with self._lock:
            others = [each for each in self._read() if not _is_same(each.question, question)]
            if new and len(others) >= MAX_PINS:
                raise CdgError(f"{self.path} may hold {MAX_PINS:,} pins; remove some")
            top, names, body = self._table()
            asked = names.index("question")
            body = [row for row in body if not _is_same(row[asked], question)]
            body += [[new.get(name, "") for name in names]] if new else []
            write_text(self.path, spreadsheet([*top, *body]))

    def _table(self) -> tuple[Rows, list[str], Rows]:
        """The rows down to the header, which gains our columns; its names; and the rows below."""
        file, rows = str(self.path), [_COLUMNS]
        if self.path.exists():
            rows = read_rows(file, read_text("--pins", file, "a table"), _WANTED)
        header = find_header(rows, _WANTED)
        assert header
        names = list(map(_column, header.names))
        lacking = [name for name in _COLUMNS if name not in names]
        top = [*rows[: header.number - 1], rows[header.number - 1] + lacking]
        names += lacking
        body = [row + [""] * (len(names) - len(row)) for row in rows[header.number :] if any(row)]
        return top, names, [list(map(as_written, row)) for row in body]

    def _read(self) -> tuple[Pin, ...]:
        if not self.path.exists():
            return ()
        check_file_size(self.path, _MAX_MEGABYTES)
        try:
            records = read_records("--pins", str(self.path), _WANTED)
        except NoRowsError:
            return ()
        if len(records) > MAX_PINS:
            raise CdgError(f"{self.path} may hold {MAX_PINS:,} pins; remove some")
        return tuple(map(_pin, records))


def _pin(record: Record) -> Pin:
    cells = {_column(name): v for name, v in record.fields.items()}
    question, answer, hand_off, version = (as_written(cells.get(name, "")) for name in _COLUMNS)
    record.check_cells(name for name in record.fields if _column(name) in _COLUMNS)
    try:
        if version not in ("", VERSION):
            raise CdgError(f"it is in version {version} of the format; upgrade cdg_parlai")
        return Pin(question, answer, bool(yes_or_no("hand_off", hand_off))).checked()
    except CdgError as error:
        raise CdgError(f"{record.place}: {error}") from error


def _column(name: str) -> str:
    return "hand_off" if re.fullmatch("hand[ _-]?off", name) else name


def _is_same(question: str, other: str) -> bool:
    return question.casefold().split() == other.casefold().split()
