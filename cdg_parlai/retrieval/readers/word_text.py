"""The text of a Word paragraph, as it reads with its tracked changes accepted."""

import re
from collections.abc import Iterator
from itertools import groupby

from docx.oxml.ns import qn

from cdg_parlai.retrieval.document import Block, Paragraph, Place
from cdg_parlai.retrieval.readers.cells import flat_lines
from cdg_parlai.retrieval.readers.line_builder import LineBuilder
from cdg_parlai.retrieval.readers.word_styles import Element, Styles, is_on
from cdg_parlai.retrieval.typography import WINGDINGS

_WRAPPERS = (
    "hyperlink",
    "sdt",
    "sdtContent",
    "ins",
    "moveTo",
    "smartTag",
    "customXml",
    "fldSimple",
)
_UNSEEN = ("vanish", "strike", "dstrike")
_CHARACTERS = {"tab": "\t", "ptab": "\t", "br": "\n", "cr": "\n", "noBreakHyphen": "-"}
_FIELD_LINK = re.compile(r'HYPERLINK\s+"([^"]+)"')


class Texts:
    def __init__(self, styles: Styles, addresses: dict[str, str], notes: list[Element]) -> None:
        self._styles, self._addresses = styles, addresses
        self._waiting_notes = {(tag_of(each), each.get(qn("w:id"))): each for each in notes}
        self.cited_notes: list[Block] = []

    def lines(self, paragraph: Element, place: Place) -> list[Block]:
        builder, lines = LineBuilder(), list[Block]()
        for (address, is_raised), runs in groupby(self._styled_runs(paragraph), lambda x: x[1:]):
            start = len(builder)
            for run, *_ in runs:
                is_bold = is_on(self._styles.of_run(run, paragraph, "b"))
                first, *others = self._text(run, paragraph).split("\n")
                builder.add(first + "".join(self._note_marks(run, place)), is_bold)
                for line in others:
                    lines += builder.take(place)
                    builder.add(line, is_bold)
                    start = 0
            if is_raised:
                builder.raise_from(start)
            builder.link_from(start, address)
        return lines + builder.take(place)

    def as_typed(self, paragraph: Element) -> str:
        return "".join(self._text(run, paragraph) for run in children(paragraph, "r"))

    def _styled_runs(self, paragraph: Element) -> Iterator[tuple[Element, str, bool]]:
        """Each run, with the address that it links to and whether it is raised."""
        field = ""  # older files keep a link's address in a field's instruction
        for run in children(paragraph, "r"):
            field += run.findtext("{*}instrText") or ""
            if run.find(f"{{*}}fldChar[@{qn('w:fldCharType')}='end']") is not None:
                field = ""
            link = _FIELD_LINK.search(field + run.getparent().get(qn("w:instr"), ""))
            names = (each.get(qn("r:id")) for each in run.iterancestors("{*}hyperlink"))
            address = link[1] if link else self._addresses.get(next(names, ""), "")
            yield run, address, self._is_raised(run, paragraph)

    def _is_raised(self, run: Element, paragraph: Element) -> bool:
        height = self._styles.of_run(run, paragraph, "position") or ""  # in half points
        is_lifted = height.isdigit() and int(height) > 3 and len(self._text(run, paragraph)) < 5
        return is_lifted or self._styles.of_run(run, paragraph, "vertAlign") == "superscript"

    def _text(self, run: Element, paragraph: Element) -> str:
        is_unseen = any(is_on(self._styles.of_run(run, paragraph, each)) for each in _UNSEEN)
        return "" if is_unseen else "".join(map(_characters, run))

    def _note_marks(self, run: Element, place: Place) -> Iterator[str]:
        for each in run:
            key = (tag_of(each).removesuffix("Reference"), each.get(qn("w:id")))
            if (note := self._waiting_notes.pop(key, None)) is not None:
                lines = [line for part in children(note, "p") for line in self.lines(part, place)]
                mark = f"[{len(self.cited_notes) + 1}]"
                self.cited_notes.append(Paragraph(" ".join([mark, *flat_lines(lines)]), place))
                yield f" {mark}"


def tag_of(element: Element) -> str:
    return str(element.tag).rpartition("}")[2]


def children(element: Element, *tags: str) -> Iterator[Element]:
    """Through what only wraps them. A tracked deletion is not among those."""
    for child in element:
        if tag_of(child) in tags:
            yield child
        elif tag_of(child) in _WRAPPERS:
            yield from children(child, *tags)


def _characters(element: Element) -> str:
    tag = tag_of(element)
    if tag == "t":
        return element.text or ""
    if tag == "sym":
        return WINGDINGS.get(chr(int(element.get(qn("w:char"), "0"), 16)), "")
    if tag == "drawing" and next(element.iterancestors("{*}tc"), None) is not None:
        return "".join(each.get("descr", "") for each in element.iter("{*}docPr"))  # as of a tick
    return _CHARACTERS.get(tag, "")
