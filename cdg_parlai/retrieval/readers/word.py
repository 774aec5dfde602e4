"""A Word document, as it reads with its tracked changes accepted."""

import re
from collections.abc import Iterator
from itertools import groupby
from pathlib import Path

import docx
from docx.oxml import parse_xml
from docx.oxml.ns import qn

from cdg_parlai.core.errors import CdgError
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
    Table,
    nested,
)
from cdg_parlai.retrieval.readers import plain_text
from cdg_parlai.retrieval.readers.cells import cell_of, flat_lines, is_layout
from cdg_parlai.retrieval.readers.line_builder import LineBuilder
from cdg_parlai.retrieval.readers.word_headings import heading_levels
from cdg_parlai.retrieval.readers.word_styles import Element, Numbering, Styles, find, is_on, value
from cdg_parlai.retrieval.typography import BULLET, WINGDINGS, printable

_WRAPPERS = ("sdt", "sdtContent", "ins", "moveTo", "smartTag", "customXml", "fldSimple", "dir")
_CODE_STYLE = re.compile(r"\bcode\b|preformatted|verbatim")
_CHARACTERS = {"tab": "\t", "ptab": "\t", "br": "\n", "cr": "\n", "noBreakHyphen": "-"}
_FIELD_LINK = re.compile(r'HYPERLINK\s+"([^"]+)"')


def read(file: Path, megabytes: float) -> list[Document]:
    try:
        package = docx.Document(str(file))
    except (KeyError, ValueError) as error:
        raise CdgError(f"{file} is not a usual Word document; save it again as .docx") from error
    if (body := find(package.element, "body")) is None:
        raise CdgError(f"{file} is not a usual Word document; save it again as .docx")
    reader = _Reader(package)
    blocks = reader.blocks(body)
    return [Document(blocks + reader.notes, " ".join(reader.titles))]


class _Reader:
    def __init__(self, package: Element) -> None:
        relations = package.part.rels.values()
        parts = {
            each.reltype.rpartition("/")[2]: parse_xml(each.target_part.blob)
            for each in relations
            if each.reltype.endswith(("/numbering", "/footnotes", "/endnotes"))
        }
        self._addresses = {each.rId: each.target_ref for each in relations if each.is_external}
        self._styles = Styles(package.styles.element)
        self._numbering = Numbering(parts.pop("numbering", None))
        self._stored_notes = {
            (_tag(x), x.get(qn("w:id"))): x for own in parts.values() for x in own
        }
        self._levels = heading_levels(list(package.element.iter("{*}p")), self._styles)
        self._count = 0
        self.notes: list[Block] = []
        self.titles: list[str] = []

    def blocks(self, container: Element) -> list[Block]:
        found: list[tuple[float, Block]] = []
        for is_code, run in groupby(_children(container, "p", "tbl"), self._is_code):
            if is_code:
                found += ((0, block) for block in self._code(list(run), found))
                continue
            for each in run:
                is_table = _tag(each) == "tbl"
                found += ((0, x) for x in self._table(each)) if is_table else self._paragraph(each)
        return nested(found)

    def _next_place(self) -> Place:
        self._count += 1
        return Place.at("paragraph", self._count)

    def _is_code(self, element: Element) -> bool:
        return any(map(_CODE_STYLE.search, self._styles.names(element)))

    def _code(self, paragraphs: list[Element], before: list[tuple[float, Block]]) -> list[Block]:
        lines = [
            plain_text.Line(printable(line), place)
            for each, place in ((each, self._next_place()) for each in paragraphs)
            for line in "".join(self._text(run, each) for run in _runs(each)).split("\n")
        ]
        if not before and len(paragraphs) == len(paragraphs[0].getparent().findall("{*}p")) > 9:
            return plain_text.blocks_of(lines)  # a text file that was only saved again
        text = "\n".join(line.raw for line in lines).strip("\n")
        return [Code(text, lines[0].place.through(lines[-1].place))] if text.strip() else []

    def _paragraph(self, paragraph: Element) -> Iterator[tuple[float, Block]]:
        place, names = self._next_place(), self._styles.names(paragraph)
        lines = self._lines(paragraph, place)
        depth = int(self._styles.of_paragraph(paragraph, "numPr/ilvl") or 0)
        is_deleted = (
            find(paragraph, "pPr/rPr/del") is not None
            or find(paragraph, "pPr/rPr/moveFrom") is not None
        )
        name = (
            None
            if is_deleted and not lines
            else self._styles.of_paragraph(paragraph, "numPr/numId")
        )
        marker, text = self._numbering.next_marker(name, depth), " ".join(flat_lines(lines))
        if not lines or any(re.fullmatch(r"toc.*|contents \w+", each) for each in names):
            pass
        elif names[:1] == ["title"] and not self.titles:
            self.titles.append(text)
        elif level := self._levels.get(paragraph):
            yield 0, Heading(text if marker in ("", BULLET) else f"{marker} {text}", level, place)
        elif marker:
            yield depth or _style_depth(names), Item(marker, lines, place)
        else:
            yield from ((0, line) for line in lines)
        for box in _text_boxes(paragraph):
            yield from ((0, block) for block in self.blocks(box))

    def _lines(self, paragraph: Element, place: Place) -> list[Block]:
        builder, lines = LineBuilder(), list[Block]()
        for (address, is_raised), runs in groupby(self._styled_runs(paragraph), lambda x: x[1:]):
            start = len(builder)
            for run, *_ in runs:
                is_bold = is_on(self._styles.of_run(run, paragraph, "b"))
                first, *others = self._text(run, paragraph).split("\n")
                builder.add(first + self._note_marks(run, place), is_bold)
                for line in others:
                    lines += builder.take(place)
                    builder.add(line, is_bold)
                    start = 0
            if is_raised:
                builder.raise_from(start)
            builder.link_from(start, address)
        return lines + builder.take(place)

    def _styled_runs(self, paragraph: Element) -> Iterator[tuple[Element, str, bool]]:
        """Each run, with the address that it links to and whether it is raised."""
        field = ""  # older files keep a link's address in a field's instruction
        for run in _runs(paragraph):
            field += run.findtext("{*}instrText") or ""
            if run.find(f"{{*}}fldChar[@{qn('w:fldCharType')}='end']") is not None:
                field = ""
            link = _FIELD_LINK.search(field + run.getparent().get(qn("w:instr"), ""))
            names = (each.get(qn("r:id")) for each in run.iterancestors("{*}hyperlink"))
            address = link[1] if link else self._addresses.get(next(names, None), "")
            yield run, address, self._is_raised(run, paragraph)

    def _is_raised(self, run: Element, paragraph: Element) -> bool:
        height = self._styles.of_run(run, paragraph, "position") or ""  # in half points
        is_lifted = height.isdigit() and int(height) > 3 and len(self._text(run, paragraph)) < 5
        return is_lifted or self._styles.of_run(run, paragraph, "vertAlign") == "superscript"

    def _text(self, run: Element, paragraph: Element) -> str:
        if any(
            is_on(self._styles.of_run(run, paragraph, x)) for x in ("vanish", "strike", "dstrike")
        ):
            return ""
        return "".join(map(_characters, run))

    def _note_marks(self, run: Element, place: Place) -> str:
        marks = ""
        for each in run:
            key = (_tag(each).removesuffix("Reference"), each.get(qn("w:id")))
            if (note := self._stored_notes.pop(key, None)) is not None:
                lines = [x for p in _children(note, "p") for x in self._lines(p, place)]
                marks += f" [{len(self.notes) + 1}]"
                self.notes.append(
                    Paragraph(" ".join([f"[{len(self.notes) + 1}]", *flat_lines(lines)]), place)
                )
        return marks

    def _table(self, table: Element) -> list[Block]:
        rows = [row for row in _children(table, "tr") if find(row, "trPr/del") is None]
        place, contents, places = Place.at("paragraph", self._count + 1), [], []
        for row in rows:
            places.append(Place.at("paragraph", self._count + 1))
            contents.append([self.blocks(cell) for cell in _children(row, "tc")])
        if is_layout(contents):
            return [block for row in contents for blocks in row for block in blocks]
        grid: list[list[Cell]] = []
        for row, own in zip(rows, contents, strict=True):
            is_header = is_on(value(row, "trPr/tblHeader"))
            cells = [Cell("") for _ in range(int(value(row, "trPr/gridBefore") or 0))]
            for element, blocks in zip(_children(row, "tc"), own, strict=True):
                cell = cell_of(blocks, is_header)
                is_continued = value(element, "tcPr/vMerge") not in (None, "restart")
                if is_continued and grid and len(cells) < len(grid[-1]):
                    cell = grid[-1][len(cells)]
                cells += [cell] * int(value(element, "tcPr/gridSpan") or 1)
            grid.append(cells)
        return [Table(list(map(Row, grid, places)), place)]


def _tag(element: Element) -> str:
    return str(element.tag).rpartition("}")[2]


def _children(element: Element, *tags: str) -> Iterator[Element]:
    """Through what only wraps them. A tracked deletion is not among those."""
    for child in element:
        if _tag(child) in tags:
            yield child
        elif _tag(child) in (*_WRAPPERS, "hyperlink"):
            yield from _children(child, *tags)


def _runs(paragraph: Element) -> Iterator[Element]:
    return _children(paragraph, "r")


def _characters(element: Element) -> str:
    tag = _tag(element)
    if tag == "sym":
        return WINGDINGS.get(chr(int(element.get(qn("w:char"), "0"), 16)), "")
    if tag == "drawing" and next(element.iterancestors("{*}tc"), None) is not None:
        return "".join(each.get("descr", "") for each in element.iter("{*}docPr"))  # a tick
    return element.text or "" if tag == "t" else _CHARACTERS.get(tag, "")


def _text_boxes(paragraph: Element) -> Iterator[Element]:
    """Word stores each twice, the second time for older programs."""
    for run in _runs(paragraph):
        if (box := next(run.iter("{*}txbxContent"), None)) is not None:
            is_current = next(box.iterancestors("{*}Choice"), run)
            yield from is_current.iter("{*}txbxContent")


def _style_depth(names: list[str]) -> int:
    found = re.fullmatch(r"list (?:bullet|number) (\d)", names[0]) if names else None
    return int(found[1]) - 1 if found else 0
