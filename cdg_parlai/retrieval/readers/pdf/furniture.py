"""Leaves out running headers, footers, page numbers and the table of contents."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from cdg_parlai.retrieval.readers.pdf.runs import Run

_PAGE_NUMBER = re.compile(
    r"[-–\s]*(?:page |p\. ?)?(?:\d{1,4}|[ivx]{1,5})(?: ?(?:/|of) ?\d+)?[-–\s]*", re.I
)
_MARGIN, _NUMBER_MARGIN = 0.13, 0.2  # of the page's height
_EDGE = 28  # points, inside which a browser prints its own header and footer
_BROWSER_STAMP = re.compile(r"\d+[-/.]\d+[-/.]\d+,? \d+:\d+.*|(?:https?|file)://\S+")
_LEADER = re.compile(r"(?: ?\.){6,} ?")
_LINES = 2  # that a header or a footer may have


class Sheet(NamedTuple):
    height: float
    runs: list[Run]


def without_furniture(sheets: list[Sheet], body_size: float) -> list[list[Run]]:
    margins = [list(_marginal_lines(sheet)) for sheet in sheets]
    counts = Counter(
        key
        for page, lines in enumerate(margins)
        for key in {key for line in lines for run in line for key in _keys(run, page)}
    )
    enough = max(2, min(3, len(sheets) // 2))

    def is_furniture(run: Run, page: int, sheet: Sheet) -> bool:
        most = max(counts[key] for key in _keys(run, page))
        if run.size > 1.1 * body_size or run.bold == run.text:  # a heading, unless it never changes
            return run.is_furniture or counts[next(_keys(run, page))] >= max(2, len(sheets) - 1)
        is_at_edge = min(run.box.bottom, sheet.height - run.box.top) < _EDGE
        is_stamp = is_at_edge and run.size < body_size and _BROWSER_STAMP.fullmatch(run.text)
        is_number = _PAGE_NUMBER.fullmatch(run.text) and (
            len(sheets) == 1 or not run.text.isdigit()
        )
        return run.is_furniture or most >= enough or bool(is_stamp or is_number)

    pages = []
    for page, (sheet, lines) in enumerate(zip(sheets, margins, strict=True)):
        dropped = {
            id(x) for own in lines if any(is_furniture(r, page, sheet) for r in own) for x in own
        }
        pages.append(
            _without_contents([x for x in sheet.runs if id(x) not in dropped], len(sheets))
        )
    return pages


def _without_contents(runs: list[Run], page_count: int) -> list[Run]:
    """A row of dots leads to a page's number in a table of contents, and to a price in a menu."""
    ends = [parts[-1] for run in runs if len(parts := _LEADER.split(run.text)) > 1]
    if len(ends) > 2 and all(
        not end or (end.isdecimal() and int(end) <= page_count) for end in ends
    ):
        led = [run for run in runs if _LEADER.search(run.text)]
        return [run for run in runs if not any(run.box.shares_rows(each.box) for each in led)]
    return [replace(x, text=_LEADER.sub(": ", x.text).strip()) if ends else x for x in runs]


def _marginal_lines(sheet: Sheet) -> Iterator[list[Run]]:
    """The outermost lines that lie in a margin, and that a gap parts from the rest."""
    lines: list[list[Run]] = []
    for run in sorted(sheet.runs, key=lambda run: run.box.top):
        if not lines or not lines[-1][0].box.shares_rows(run.box):
            lines.append([])
        lines[-1].append(run)
    for inwards in (lines, lines[::-1]):
        held = []
        for line, following in zip(inwards[:_LINES], [*inwards[1:], None], strict=False):
            first = line[0]
            depth = min(first.box.bottom, sheet.height - first.box.top)
            margin = _NUMBER_MARGIN if len(line) == 1 and first.text.isdigit() else _MARGIN
            if depth > margin * sheet.height or first.cell or first.marker:
                break
            held.append(line)
            pitch = abs(following[0].box.top - first.box.top) if following else sheet.height
            if pitch > 1.7 * first.size or depth < _EDGE or first.is_furniture:
                yield from held
                held = []


def _keys(run: Run, page: int) -> Iterator[tuple[object, ...]]:
    """What stays the same from page to page: the text, or all of it but the page's number."""
    height, text = round(run.box.top / 6), run.text
    yield height, text
    for number in re.finditer(r"\d{1,6}", text):
        yield height, text[: number.start()], int(number[0]) - page, text[number.end() :]
