"""HTML, parsed by the WHATWG's rules. Markdown and help-centre articles come through here too."""

import re
from collections.abc import Callable, Iterator
from pathlib import Path

from justhtml import JustHTML

from cdg_parlai.core.text_files import read_text
from cdg_parlai.retrieval.document import (
    Block,
    Cell,
    Code,
    Document,
    Heading,
    Item,
    Paragraph,
    Place,
    Row,
    Section,
    Table,
)
from cdg_parlai.retrieval.readers import html_page
from cdg_parlai.retrieval.readers.cells import cell_of, flat_lines, is_layout
from cdg_parlai.retrieval.readers.html_page import HEADINGS, Node, Page, attribute, elements
from cdg_parlai.retrieval.readers.line_builder import LineBuilder
from cdg_parlai.retrieval.readers.numerals import numeral
from cdg_parlai.retrieval.typography import BULLET, printable

Locate = Callable[[Node], Place | None]

_CONTAINERS = {"p", "div", "section", "article", "aside", "header", "main", "blockquote", "hr"}
_CONTAINERS |= {"figure", "figcaption", "address", "fieldset", "legend", "form", "center", "li"}
_CONTAINERS |= {"dt", "dd", "summary", "hgroup", "br"}
_BOLD_STYLE = re.compile(r"font-weight\s*:\s*(bold|[6-9]00|normal|[1-5]00)")
_MOST_COLUMNS = 1000  # HTML's own limit on a span


def read(file: Path, megabytes: float) -> list[Document]:
    return [document_of(read_text("", str(file), "a page"), _own_line)]


def document_of(html: str, locate: Locate, url: str = "") -> Document:
    page = Page(JustHTML(html, sanitize=False, track_node_locations=True).root)
    url = url or page.url
    return Document(_Flow(page, locate, url).blocks([page.content]), page.title, url)


def fragment_blocks(html: str, place: Place, url: str) -> list[Block]:
    """Of HTML that has one place in its file, as a cell or an article does."""
    return document_of(html, lambda node: place, url).blocks


def _own_line(node: Node) -> Place | None:
    return Place.at("line", node.origin_line) if node.origin_line else None


class _Flow:
    """Walks the elements in order. Inline ones add to a line, and the others end it."""

    def __init__(self, page: Page, locate: Locate, url: str) -> None:
        self._page, self._locate, self._url = page, locate, url
        self._place = locate(page.content) or Place.at("line", 1)
        self._line, self._found = LineBuilder(), list[Block]()
        self._has_words = self._is_in_cell = False

    def blocks(self, nodes: list[Node], is_bold: bool = False) -> list[Block]:
        self._end_line()
        outer, self._found = self._found, []
        for node in nodes:
            self._visit(node, is_bold)
        self._end_line()
        inner, self._found = self._found, outer
        return inner

    def _end_line(self) -> None:
        paragraphs = self._line.take(self._place)
        self._found += paragraphs if self._has_words or self._is_in_cell else []  # a lone picture
        self._has_words = False

    def _visit(self, node: Node, is_bold: bool) -> None:
        if node.name == "#text":
            self._line.add(node.data, is_bold)
            self._has_words = self._has_words or bool(node.data.strip())
        elif node.name == "#document" or (node.name[0] not in "#!" and self._page.shows(node)):
            read_block = self._reader_of(node)
            if read_block is None:
                self._inline(node, is_bold)
                return
            self._end_line()
            self._place = place = self._locate(node) or self._place
            blocks = list(read_block(node, place))
            if label := self._page.labels.get(node):
                blocks = [Section(html_page.label_of(label), blocks, place)]
            self._found += blocks

    def _inline(self, node: Node, is_bold: bool) -> None:
        if (words := html_page.picture_words(node, self._is_in_cell)) is not None:
            self._line.add(f" {words} " if words else "", is_bold)
            return
        if not self._has_words:
            self._place = self._locate(node) or self._place
        style = attribute(node, "style")
        if weight := _BOLD_STYLE.search(style):
            is_bold = weight[1] == "bold" or weight[1][0] in "6789"
        else:
            is_bold = is_bold or node.name in ("b", "strong")
        start, count = len(self._line), len(self._found)
        for child in node.children:
            self._visit(child, is_bold)
        if count < len(self._found) or start >= len(self._line):  # a block inside ended the line
            return
        if node.name == "sup" or re.search(r"vertical-align\s*:\s*super", style):
            self._line.raise_from(start)
        elif node.name == "a":
            self._line.link_from(start, attribute(node, "href"), self._url)
        elif node.name in ("button", "label"):
            self._line.add(" ")

    def _reader_of(self, node: Node) -> Callable[[Node, Place], Iterator[Block]] | None:
        if node.name in HEADINGS or attribute(node, "role") == "heading":
            return self._heading
        readers = {"ul": self._list, "ol": self._list, "table": self._table, "pre": self._code}
        readers |= {"details": self._details, "dl": self._definitions}
        is_container = node.name in _CONTAINERS or node in self._page.labels
        return readers.get(node.name, self._container if is_container else None)

    def _container(self, node: Node, place: Place) -> Iterator[Block]:
        yield from self.blocks(node.children)

    def _words(self, node: Node) -> str:
        return html_page.trimmed_label(" ".join(flat_lines(self.blocks(node.children))))

    def _heading(self, node: Node, place: Place) -> Iterator[Block]:
        level = int(node.name[1]) if node.name in HEADINGS else _number(node, "aria-level", 2)
        if text := self._words(node):
            yield Heading(text, min(level, len(HEADINGS)), place)

    def _code(self, node: Node, place: Place) -> Iterator[Block]:
        if (text := printable("".join(_raw_text(node)))).strip():
            yield Code(text.strip("\n").rstrip(), place)

    def _details(self, node: Node, place: Place) -> Iterator[Block]:
        summaries = elements(node, "summary")[:1]
        label = "".join(map(self._words, summaries))
        blocks = self.blocks([child for child in node.children if child not in summaries])
        yield from [Section(label, blocks, place)] if label else blocks

    def _definitions(self, node: Node, place: Place) -> Iterator[Block]:
        terms: list[str] = []
        meanings: list[Block] = []
        for each in (x for y in elements(node) for x in (elements(y) if y.name == "div" else [y])):
            if each.name == "dt" and meanings:
                yield from _defined(terms, meanings)
                terms, meanings = [], []
            if each.name == "dt":
                terms += filter(None, [self._words(each)])
            else:
                meanings += self.blocks([each])
        yield from _defined(terms, meanings) if meanings else (Paragraph(t, place) for t in terms)

    def _list(self, node: Node, place: Place) -> Iterator[Block]:
        step = -1 if "reversed" in node.attrs else 1
        number = _number(node, "start", len(elements(node, "li")) if step < 0 else 1) - step
        items: list[Block] = []
        for child in node.children:
            blocks = self.blocks([child])
            if child in self._page.footnotes and blocks:
                note = " ".join([f"[{self._page.footnotes[child]}]", *flat_lines(blocks)])
                items.append(Paragraph(note, blocks[0].place))
            elif child.name == "li" and self._page.shows(child):
                number = _number(child, "value", number + step)
                marker = numeral(number, attribute(node, "type")) + "."
                items += _as_item(marker if node.name == "ol" else BULLET, blocks)
            elif items and isinstance(items[-1], Item):  # editors put a sublist beside its item
                items[-1].blocks.extend(blocks)
            else:
                items += blocks
        yield from items

    def _table(self, node: Node, place: Place) -> Iterator[Block]:
        yield from self.blocks([x for each in elements(node, "caption") for x in each.children])
        parts = sorted(elements(node, "thead", "tbody", "tfoot"), key=lambda x: x.name == "tfoot")
        rows = [row for part in parts for row in elements(part, "tr") if self._page.shows(row)]
        was_in_cell, self._is_in_cell = self._is_in_cell, True
        contents = [[self._cell_blocks(x) for x in elements(row, "th", "td")] for row in rows]
        self._is_in_cell = was_in_cell
        is_plain_row = len(rows) == 1 and all(len(blocks) < 2 for blocks in contents[0])
        if attribute(node, "role") == "presentation" or (is_layout(contents) and not is_plain_row):
            yield from (block for row in contents for blocks in row for block in blocks)
        else:
            grid = zip(_grid(rows, contents), rows, strict=True)
            yield Table([Row(cells, self._locate(row) or place) for cells, row in grid], place)

    def _cell_blocks(self, cell: Node) -> list[Block]:
        self._place = self._locate(cell) or self._place
        return self.blocks(cell.children) if self._page.shows(cell) else []


def _grid(rows: list[Node], contents: list[list[list[Block]]]) -> Iterator[list[Cell]]:
    grid: list[dict[int, Cell]] = [{} for _ in rows]
    for top, (row, own) in enumerate(zip(rows, contents, strict=True)):
        left = 0
        for node, blocks in zip(elements(row, "th", "td"), own, strict=True):
            cell = cell_of(blocks, node.name == "th" or row.parent.name == "thead")
            while left in grid[top]:
                left += 1
            columns = range(left, left + min(max(_number(node, "colspan", 1), 1), _MOST_COLUMNS))
            for at in range(top, min(top + (_number(node, "rowspan", 1) or len(rows)), len(rows))):
                if rows[at].parent is row.parent:  # a span ends with its head or body
                    grid[at] |= dict.fromkeys(columns, cell)
    for cells in grid:
        yield [cells.get(at) or Cell("") for at in range(max(cells, default=-1) + 1)]


def _as_item(marker: str, blocks: list[Block]) -> list[Block]:
    """A list of cards or of folded answers is only layout."""
    if blocks and isinstance(first := blocks[0], Heading) and len(blocks) > 1:
        label = first.text if marker == BULLET else f"{marker} {first.text}"
        return [Section(label, blocks[1:], first.place)]
    if not blocks or (isinstance(blocks[0], Section) and marker == BULLET):
        return blocks
    return [Item(marker, blocks, blocks[0].place)]


def _defined(terms: list[str], meanings: list[Block]) -> list[Block]:
    term, first = ", ".join(terms), meanings[0]
    if not term:
        return meanings
    if isinstance(first, Paragraph) and len(meanings) == 1 and not term.endswith("?"):
        return [
            Item(BULLET, [Paragraph(f"{term.rstrip(':')}: {first.text}", first.place)], first.place)
        ]
    return [Section(term, meanings, first.place)]


def _number(node: Node, name: str, default: int) -> int:
    found = re.match(r"\s*(\d{1,9})", attribute(node, name))
    return int(found[1]) if found else default


def _raw_text(node: Node) -> Iterator[str]:
    for child in node.children:
        if child.name == "#text":
            yield child.data
        elif child.name[0] not in "#!" and child.name != "button":
            yield from _raw_text(child)
            yield "\n" * (child.name in ("br", "div"))
