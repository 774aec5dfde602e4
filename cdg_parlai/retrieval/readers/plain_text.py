"""Plain text, whose structure lies in its blank lines, underlines and indents."""

import re
import textwrap
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import compress, groupby
from pathlib import Path
from typing import NamedTuple

from cdg_parlai.core.text_files import read_text
from cdg_parlai.retrieval import typography
from cdg_parlai.retrieval.document import (
    Block,
    Code,
    Document,
    Heading,
    Item,
    Paragraph,
    Place,
    nested,
)

_RULE = re.compile(r"([-=_*~] ?)\1{2,}\S?")
_HASHES = re.compile(r"(#{1,6}) (.*\S)")
_CODE_INDENT, _LIST_LINES, _SHORT_LINE = 4, 3, 45


class Line(NamedTuple):
    raw: str
    place: Place

    @property
    def text(self) -> str:
        return typography.one_line(self.raw)

    @property
    def indent(self) -> int:
        return len(self.raw.expandtabs(4)) - len(self.raw.expandtabs(4).lstrip())


def read(file: Path, megabytes: float) -> list[Document]:
    return [document(read_text("", str(file), "a document"))]


def document(text: str) -> Document:
    lines = enumerate(text.split("\n"), start=1)
    return Document(blocks_of(Line(raw, Place.at("line", number)) for number, raw in lines))


def blocks_of(lines: Iterable[Line], has_headings: bool = True) -> list[Block]:
    chunks = [list(own) for is_text, own in groupby(lines, lambda x: bool(x.text)) if is_text]
    found: list[tuple[float, Block]] = []
    neighbours = list(zip([[], *chunks], chunks, [*chunks[1:], []], strict=False))
    headed = [has_headings and _opens_with_heading(*each) for each in neighbours]
    for (before, chunk, _), is_headed in zip(neighbours, headed, strict=True):
        if before and _is_code(chunk, before):
            code = textwrap.dedent(typography.printable("\n".join(line.raw for line in chunk)))
            found.append((chunk[0].indent, Code(code, chunk[0].place.through(chunk[-1].place))))
            continue
        if is_headed:
            level = 1 if not before and _is_title(chunks, headed) else 3 - chunk[0].text.isupper()
            found.append((0, Heading(chunk[0].text.rstrip(":"), level, chunk[0].place)))
            chunk = chunk[1:]
        found += _unwrapped(chunk)
    return nested(found)


def _is_title(chunks: list[list[Line]], headed: list[bool]) -> bool:
    """The first heading is one, unless it has text of its own and looks like a later one."""
    first, *others = ((x[0].text.isupper(), len(x) == 1) for x in compress(chunks, headed))
    return first not in others or (len(chunks[0]) == 1 and headed[1])


def _is_code(chunk: list[Line], before: list[Line]) -> bool:
    is_set_off = all(line.indent >= before[-1].indent + _CODE_INDENT for line in chunk)
    is_list = typography.LIST_MARKER.match(chunk[0].text)
    return is_set_off and before[-1].text.endswith(":") and not is_list


def _opens_with_heading(before: list[Line], chunk: list[Line], after: list[Line]) -> bool:
    """A phrase that names a topic, over more than other such phrases."""
    first, *own = (line.text for line in chunk)
    below = own or [line.text for line in after]
    is_announced = before and before[-1].text.endswith((":", "?"))
    if not below or is_announced or _RULE.fullmatch(below[0]) or _HASHES.match(first):
        return False
    if own and (_runs_on(first, own) or all(map(typography.may_be_heading, own))):
        return False
    is_step = typography.LIST_MARKER.match(below[0]) or not typography.ends_a_sentence(below[-1])
    if typography.LIST_MARKER.match(first) and not first.isupper() and is_step:
        return False
    return typography.may_be_heading(first)


def _runs_on(first: str, below: list[str]) -> bool:
    """In narrow text, the first line had no room for the next word."""
    is_full = len(below) > 1 and len(first) + len(below[0].split()[0]) >= max(map(len, below))
    return typography.is_wrapped(first, below[0], is_full and len(first) > _SHORT_LINE / 2)


def _unwrapped(chunk: list[Line]) -> Iterator[tuple[float, Block]]:
    is_list = len(chunk) > _LIST_LINES and all(len(x.text) < _SHORT_LINE for x in chunk[1:])
    is_list = is_list and chunk[0].text.endswith(":")
    runs: list[list[Line]] = []
    for line in chunk:
        if runs and not is_list and _continues(runs[-1], line):
            runs[-1].append(line)
        else:
            runs.append([line])
    for run, following in zip(runs, [*runs[1:], None], strict=False):
        text, place = " ".join(line.text for line in run), run[0].place.through(run[-1].place)
        underline = following[0].text if following and _RULE.fullmatch(following[0].text) else ""
        if not _RULE.fullmatch(text):
            yield run[0].indent, _block(Paragraph(text, place), underline * (len(run) == 1))


def _continues(run: list[Line], line: Line) -> bool:
    texts = (run[-1].text, line.text)
    if any(_RULE.fullmatch(text) or _HASHES.match(text) for text in texts):
        return False
    if typography.split_marker(line.text)[0]:
        return False
    is_item = typography.split_marker(run[0].text)[0]
    is_hanging = is_item and line.indent > run[0].indent and not run[-1].text.endswith("?")
    return bool(is_hanging) or typography.is_wrapped(*texts)


def _block(paragraph: Paragraph, underline: str) -> Block:
    text, place = paragraph.text, paragraph.place
    marker, rest = typography.split_marker(text)
    if underline and text[-1] not in ".!,;" and marker != typography.BULLET:
        return Heading(text, 1 if underline[0] == "=" else 2, place)
    if hashes := _HASHES.fullmatch(text):
        return Heading(hashes[2], len(hashes[1]), place)
    return Item(marker, [replace(paragraph, text=rest)], place) if marker else paragraph
