"""A table of questions and answers: an entry for each row."""

import logging
import re
from pathlib import Path

from cdg_parlai.core.errors import CdgError
from cdg_parlai.core.links import web_address
from cdg_parlai.core.tables.records import NoHeaderError, Record, read_records
from cdg_parlai.retrieval.document import Block, Document, Place, Section
from cdg_parlai.retrieval.readers import html, markdown, plain_text
from cdg_parlai.retrieval.typography import one_line

# For each role, the headers that it may have. Where a sheet has several, the first wins.
_HEADERS = {
    "question": ("question", "questions", "q", "faq", "prompt", "history", "title"),
    "answer": ("answer", "answers", "a", "response", "reply", "body"),
    "category": ("category", "topic", "section", "product"),
    "url": ("url", "link", "source"),
    "status": ("status", "published", "answerable"),
}
_NOT_LIVE = ("draft", "archived", "unpublished", "no", "n", "false", "0")
_HTML = re.compile(r"</(?:p|a|b|strong|li|ul|ol|div|span|table)>|<br ?/?>", re.IGNORECASE)
_MARKDOWN = re.compile(r"\*\*\S.*\*\*|\]\(https?://|\| ?---")
_warn = logging.getLogger(__name__).warning


def read(file: Path, megabytes: float) -> list[Document]:
    try:
        records = read_records("", str(file), _HEADERS["answer"], keeps_hidden_rows=False)
    except NoHeaderError as error:
        raise CdgError(f'{error}; a sheet is read by its "question" and "answer"') from error
    columns = {names: _columns(names) for names in {tuple(each.fields) for each in records}}
    if not any("question" in each for each in columns.values()):
        raise CdgError(f'{file} has no column "question", only {", ".join(records[0].fields)}')
    if others := sorted({x for names, own in columns.items() for x in {*names} - {*own.values()}}):
        _warn(f"{file}: these columns are left out: {', '.join(others)}")
    entries = []
    for record in records:
        try:
            entries.append(_entry(record, columns[tuple(record.fields)]))
        except CdgError as error:
            _warn(f"skipped: {error}")
    return entries


def _columns(names: tuple[str, ...]) -> dict[str, str]:
    found = {role: [name for name in usual if name in names] for role, usual in _HEADERS.items()}
    return {role: own[0] for role, own in found.items() if own}


def _entry(record: Record, columns: dict[str, str]) -> Document:
    cells = {role: record.fields.get(columns.get(role, ""), "") for role in _HEADERS}
    record.check_cells(name for role, name in columns.items() if role != "url")
    if cells["status"].lower() in _NOT_LIVE:
        raise CdgError(f'{record.place}: "{columns["status"]}" is {cells["status"]}')
    if empty := [role for role in ("question", "answer") if not one_line(cells[role])]:
        raise CdgError(f"{record.place}: the {empty[0]} is empty")
    place = Place.at(f'sheet "{record.sheet}", row' if record.sheet else "row", record.row)
    url = web_address(cells["url"])
    entry = Section(one_line(cells["question"]), _blocks(cells["answer"], place, url), place)
    if category := one_line(cells["category"]):
        entry = Section(category, [entry], place)
    is_named = record.sheet and not re.fullmatch(r"[^\W\d]+\d+|Sheet", record.sheet)
    return Document([entry], record.sheet if is_named else "", url)


def _blocks(answer: str, place: Place, url: str) -> list[Block]:
    """A help desk exports its answers as HTML or Markdown, and may spell out a line break."""
    answer = answer.replace("\\n", "\n") if "\\n\\n" in answer else answer
    if _MARKDOWN.search(answer):
        return html.fragment_blocks(markdown.as_html(answer), place, url)
    if _HTML.search(answer):
        return html.fragment_blocks(answer, place, url)
    lines = (plain_text.Line(line, place) for line in answer.split("\n"))
    return plain_text.blocks_of(lines, has_headings=False)
