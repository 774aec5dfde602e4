"""A Word document's headings, lists and tables."""

import re
from collections.abc import Iterable, Iterator
from itertools import groupby
from pathlib import Path

import docx
from docx.oxml import parse_xml

from cdg_parlai.core.errors import CdgError
from cdg_parlai.retrieval.document import (
    Block,
    Cell,
    Code,
    Document,
    Heading,
    Item,
    Place,
    Row,
    Table,
    nested,
)
from cdg_parlai.retrieval.readers import plain_text
from cdg_parlai.retrieval.readers.cells import cell_of, flat_lines, is_layout
from cdg_parlai.retrieval.readers.word_headings import heading_levels, opening_level
from cdg_parlai.retrieval.readers.word_styles import Element, Numbering, Styles, find, is_on, value
from cdg_parlai.retrieval.readers.word_text import Texts, children, tag_of
from cdg_parlai.retrieval.typography import BULLET, printable

_CODE_STYLE = re.compile(r"\bcode\b|preformatted|verbatim")
_CONTENTS_STYLE = re.compile(r"toc.*|contents \w+")
_LONGEST_SNIPPET = 9  # lines: a longer document that is all code is a text file, saved again


def read(file: Path, megabytes: float) -> list[Document]:
    try:
        package = docx.Document(str(file))
        body = package.element.body
    except (KeyError, ValueError, AttributeError) as error:
        raise CdgError(f"{file} is not a usual Word document; save it again as .docx") from error
    reader = _Reader(package)
    blocks = reader.blocks(body)
    return [Document(blocks + reader.texts.cited_notes, reader.title)]


class _Reader:
    def __init__(self, package: Element) -> None:
        relations = package.part.rels.values()
        parts = {
            each.reltype.rpartition("/")[2]: parse_xml(each.target_part.blob)
            for each in relations
            if each.reltype.endswith(("/numbering", "/footnotes", "/endnotes"))
        }
        addresses = {each.rId: each.target_ref for each in relations if each.is_external}
        self._styles = Styles(package.styles.element)
        self._numbering = Numbering(parts.pop("numbering", None))
        self._levels = heading_levels(list(package.element.iter("{*}p")), self._styles)
        self._count = 0
        self.texts = Texts(self._styles, addresses, [x for notes in parts.values() for x in notes])
        self.title = ""

    def blocks(self, container: Element) -> list[Block]:
        elements, found = list(children(container, "p", "tbl")), list[tuple[float, Block]]()
        if len(elements) > _LONGEST_SNIPPET and all(map(self._is_code, elements)):
            return plain_text.blocks_of(self._typed_lines(elements))
        for is_code, run in groupby(elements, self._is_code):
            if is_code:
                found += ((0, block) for block in self._code(self._typed_lines(run)))
                continue
            for each in run:
                is_table = tag_of(each) == "tbl"
                found += ((0, x) for x in self._table(each)) if is_table else self._paragraph(each)
        return nested(found)

    def _next_place(self) -> Place:
        self._count += 1
        return Place.at("paragraph", self._count)

    def _is_code(self, element: Element) -> bool:
        return any(map(_CODE_STYLE.search, self._styles.names(element)))

    def _typed_lines(self, paragraphs: Iterable[Element]) -> list[plain_text.Line]:
        texts = ((printable(self.texts.as_typed(each)), self._next_place()) for each in paragraphs)
        return [plain_text.Line(line, place) for text, place in texts for line in text.split("\n")]

    def _code(self, lines: list[plain_text.Line]) -> list[Block]:
        text = "\n".join(line.raw for line in lines).strip("\n")
        return [Code(text, lines[0].place.through(lines[-1].place))] if text.strip() else []

    def _paragraph(self, paragraph: Element) -> Iterator[tuple[float, Block]]:
        """Each of its blocks, with its depth in a list."""
        place, styles = self._next_place(), self._styles.names(paragraph)
        lines = self.texts.lines(paragraph, place)
        depth = int(self._styles.of_paragraph(paragraph, "numPr/ilvl") or 0)
        marker = "" if _is_deleted(paragraph) and not lines else self._marker(paragraph, depth)
        text = " ".join(flat_lines(lines))
        if not lines or any(map(_CONTENTS_STYLE.fullmatch, styles)):
            pass
        elif styles[:1] == ["title"] and not self.title:
            self.title = text
        elif level := self._levels.get(paragraph):
            yield 0, Heading(text if marker in ("", BULLET) else f"{marker} {text}", level, place)
        elif marker:
            yield depth or _style_depth(styles), Item(marker, lines, place)
        else:
            if (level := opening_level(paragraph, self._styles)) and len(lines) > 1:
                lines[0] = Heading(" ".join(flat_lines(lines[:1])), level, place)
            yield from ((0, line) for line in lines)
        for box in _text_boxes(paragraph):
            yield from ((0, block) for block in self.blocks(box))

    def _marker(self, paragraph: Element, depth: int) -> str:
        name = self._styles.of_paragraph(paragraph, "numPr/numId")
        return self._numbering.next_marker(name, depth)

    def _table(self, table: Element) -> list[Block]:
        rows = [row for row in children(table, "tr") if find(row, "trPr/del") is None]
        place, contents, places = Place.at("paragraph", self._count + 1), [], []
        for row in rows:
            places.append(Place.at("paragraph", self._count + 1))
            contents.append([self.blocks(cell) for cell in children(row, "tc")])
        if is_layout(contents):
            return [block for row in contents for blocks in row for block in blocks]
        grid: list[list[Cell]] = []
        for row, own in zip(rows, contents, strict=True):
            is_header = is_on(value(row, "trPr/tblHeader"))
            cells = [Cell("") for _ in range(int(value(row, "trPr/gridBefore") or 0))]
            for element, blocks in zip(children(row, "tc"), own, strict=True):
                cell = cell_of(blocks, is_header)
                is_continued = value(element, "tcPr/vMerge") not in (None, "restart")
                if is_continued and grid and len(cells) < len(grid[-1]):
                    cell = grid[-1][len(cells)]
                cells += [cell] * int(value(element, "tcPr/gridSpan") or 1)
            grid.append(cells)
        return [Table(list(map(Row, grid, places)), place)]


def _is_deleted(paragraph: Element) -> bool:
    return any(find(paragraph, f"pPr/rPr/{change}") is not None for change in ("del", "moveFrom"))


def _text_boxes(paragraph: Element) -> Iterator[Element]:
    """Word stores each twice, the second time for older programs."""
    for run in children(paragraph, "r"):
        if (box := next(run.iter("{*}txbxContent"), None)) is not None:
            is_current = next(box.iterancestors("{*}Choice"), run)
            yield from is_current.iter("{*}txbxContent")


def _style_depth(names: list[str]) -> int:
    found = re.fullmatch(r"list (?:bullet|number) (\d)", names[0]) if names else None
    return int(found[1]) - 1 if found else 0
