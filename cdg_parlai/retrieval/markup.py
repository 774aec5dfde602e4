"""Text, Markdown and HTML as a run of headings and paragraphs."""

import re
import unicodedata
from collections.abc import Callable, Iterator
from typing import NamedTuple

from bs4 import BeautifulSoup, Tag
from markdown_it import MarkdownIt

_NOT_CONTENT = "head, script, style, template, noscript, nav, footer, svg, select, [hidden]"
_BLOCKS = (
    "p, div, li, dt, dd, tr, pre, blockquote, section, article, summary, caption, figcaption, "
    "h1, h2, h3, h4, h5, h6"
)
_BREAK, _HEADING = "\x1e", "\x02"  # control characters, which `_printable` takes out of a file
_FRONT_MATTER = re.compile(r"\A---\n(?:[\w-]+:.*\n|[ -].*\n)+?---\n")
_LIST_ITEM = re.compile(r"\n\s*(?:[-*•]|\d+[.)])\s+")
_HEADING_WORDS = 8


class Block(NamedTuple):
    text: str
    level: int = 0  # of a heading, from 1


def from_html(html: str) -> Iterator[Block]:
    page = BeautifulSoup(_printable(html), "html.parser")
    if page.title and not page.h1:
        yield Block(_one_line(page.title.get_text()), level=1)
    for element in page.select(_NOT_CONTENT):
        element.extract()
    for table in page.select("table"):
        _name_cells(table)
    for element in page.select("br"):
        element.replace_with(" ")
    for element in page.select(_BLOCKS):
        is_heading = re.fullmatch(r"h\d", element.name)
        element.insert(0, _BREAK + (_HEADING + element.name[1] if is_heading else ""))
        element.append(_BREAK)
    for text in (page.main or page).get_text().split(_BREAK):
        level, text = (int(text[1]), text[2:]) if re.match(_HEADING + r"\d", text) else (0, text)
        if _one_line(text):
            yield Block(_one_line(text), level)


def from_markdown(text: str) -> Iterator[Block]:
    return from_html(MarkdownIt().enable("table").render(_FRONT_MATTER.sub("", text)))


def from_text(text: str) -> Iterator[Block]:
    """A short line that opens a paragraph, and is no sentence, counts as a heading."""
    paragraphs = [each.strip() for each in re.split(r"\n\s*\n", text) if each.strip()]
    for number, paragraph in enumerate(paragraphs):
        first, _, rest = paragraph.partition("\n")
        is_short = len(first.split()) <= _HEADING_WORDS and first.strip()[-1] not in ".!,;"
        if is_short and not rest[:1].islower() and (rest or number + 1 < len(paragraphs)):
            yield Block(_one_line(first), level=2 if number else 1)
            paragraph = rest.lstrip("=-") if rest[:3] in ("===", "---") else rest
        yield from map(Block, filter(None, map(_one_line, _LIST_ITEM.split("\n" + paragraph))))


READERS: dict[str, Callable[[str], Iterator[Block]]] = {
    ".txt": from_text,
    ".md": from_markdown,
    ".markdown": from_markdown,
    ".html": from_html,
    ".htm": from_html,
}


def _name_cells(table: Tag) -> None:
    """Put its column's header before each cell, so that a row makes sense alone."""
    rows = [row.find_all(["th", "td"], recursive=False) for row in table.find_all("tr")]
    has_header = len(rows) > 1 and all(cell.name == "th" for cell in rows[0])
    names = [cell.extract().get_text() + ": " for cell in rows.pop(0)] if has_header else []
    for cells in rows:
        for cell, name in zip(cells, names, strict=False):
            cell.insert(0, name)
        for cell in cells[:-1]:
            cell.append("; ")


def _printable(text: str) -> str:
    return re.sub(r"[\x00-\x08\x0e-\x1f\x7f-\x9f]", "", text)


def _one_line(text: str) -> str:
    return " ".join(unicodedata.normalize("NFC", _printable(text)).split())
