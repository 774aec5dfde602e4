"""The one cutter: from a document to passages that are true when read alone."""

import re
from collections.abc import Iterator, Sequence
from functools import reduce
from itertools import groupby
from pathlib import PurePosixPath

from cdg_parlai.core.evidence import Passage
from cdg_parlai.core.links import without_addresses
from cdg_parlai.retrieval.document import (
    QUESTION_LEVEL,
    Block,
    Document,
    Heading,
    Paragraph,
    Place,
    Section,
)
from cdg_parlai.retrieval.footnotes import Footnotes
from cdg_parlai.retrieval.outline import outlined
from cdg_parlai.retrieval.pieces import PASSAGE_CHARACTERS, Piece, groups, length
from cdg_parlai.retrieval.typography import is_question, one_line

_WHOLE_FILE_CHARACTERS = 1500
_HEADING_CHARACTERS = 500
_SITE_NAME = re.compile(r" [-|–—·] ")  # what parts it from a page's own, in a title

Headings = tuple[str, ...]


def cut(file: str, documents: Sequence[Document], is_alone: bool = False) -> list[Passage]:
    """is_alone: there is no other file, so a short one can stay whole and needs no search."""
    passages: list[Passage] = []
    for document in documents:
        footnotes, blocks = Footnotes.taken_from(outlined(document.blocks))
        whole = _whole(blocks) if is_alone and len(documents) == 1 else []
        # A file's name, such as "notes", only helps to tell it from others.
        title = _title(document.title, "" if whole else file, blocks)
        for above, pieces in [(title, whole)] if whole else _parts(blocks, title):
            place = reduce(Place.through, (piece.place for piece in pieces))
            section, text = _section(above), _text(pieces)
            text = "\n".join([text, *footnotes.cited_in(f"{section} {text}", place)])
            number = len(passages) + 1
            passages.append(Passage(file, number, section, text, str(place), document.url))
    return passages


def _title(stated: str, file: str, blocks: list[Block]) -> Headings:
    """What the headings leave unsaid: the stated title, or else the file's name."""
    own = [block for block in blocks if isinstance(block, Heading)]
    top = own[0] if own and all(each.level > own[0].level for each in own[1:]) else None
    name = stated or _name_of(file)
    is_said = top and top.text.casefold() in map(str.casefold, [name, *_SITE_NAME.split(name)])
    return () if not name or is_said or (top and top.level == 1 and not stated) else (name,)


def _name_of(file: str) -> str:
    path = PurePosixPath(file)
    name = path.parent.name if path.stem.lower() in ("index", "readme") else path.stem
    return one_line(re.sub(r"[-_]+", " ", name))


def _section(headings: Headings) -> str:
    """A heading that repeats the title is given once."""
    return without_addresses(" > ".join([*own][-1] for _, own in groupby(headings, str.casefold)))


def _parts(blocks: list[Block], title: Headings) -> Iterator[tuple[Headings, list[Piece]]]:
    return ((above, pieces) for above, own in _sections(blocks, title) for pieces in _pack(own))


def _whole(blocks: list[Block]) -> list[Piece]:
    """Nothing, if the blocks are long or are questions with their answers."""
    if any(isinstance(b, Section) or (isinstance(b, Heading) and _asks(b)) for b in blocks):
        return []
    pieces = [piece for group in groups(blocks) for piece in group]
    return pieces if _size(pieces) <= _WHOLE_FILE_CHARACTERS else []


def _sections(blocks: list[Block], outer: Headings) -> Iterator[tuple[Headings, list[Block]]]:
    """A heading with nothing under it may be a fact, such as opening hours, so it stays as text."""
    headings: list[Heading] = []
    body: list[Block] = []
    for block, after in zip(blocks, [*blocks[1:], None], strict=False):
        if not isinstance(block, Heading | Section):
            body.append(block)
            continue
        yield outer + tuple(each.text for each in headings), body
        if body and headings and _is_next_question(headings[-1], block):
            headings.pop()
        headings, body = [each for each in headings if _reaches(each, block)], []
        if length(block.text) > _HEADING_CHARACTERS or not _heads_anything(block, after):
            body = [Paragraph(block.text, block.place), *getattr(block, "blocks", ())]
        elif isinstance(block, Section):
            yield from _sections(block.blocks, (*outer, *(h.text for h in headings), block.text))
        else:
            headings.append(block)
    yield outer + tuple(each.text for each in headings), body


def _heads_anything(block: Heading | Section, after: Block | None) -> bool:
    if isinstance(block, Section):
        return bool(block.blocks)
    return _reaches(block, after) if isinstance(after, Heading | Section) else after is not None


def _reaches(heading: Heading, later: Heading | Section) -> bool:
    """A question that has no style of its own ends at the next heading of any kind."""
    if isinstance(later, Section):
        return heading.level < QUESTION_LEVEL
    return heading.level < later.level


def _is_next_question(answered: Heading, later: Heading | Section) -> bool:
    """A page may style its questions in several ways. Only its title heads them all."""
    has_no_level = isinstance(later, Section) or later.level == QUESTION_LEVEL
    return answered.level > 1 and _asks(answered) and has_no_level and is_question(later.text)


def _asks(heading: Heading) -> bool:
    return heading.level == QUESTION_LEVEL or is_question(heading.text)


def _pack(blocks: list[Block]) -> Iterator[list[Piece]]:
    held: list[Piece] = []
    for group in groups(blocks):
        if held and _size(held) + _size(group) > PASSAGE_CHARACTERS:
            yield held
            held = []
        size = _size(held)
        for piece in group:
            is_full = held and size + _size([piece]) > PASSAGE_CHARACTERS
            if is_full and not (_leads_into(held[-1], piece) and size < 2 * PASSAGE_CHARACTERS):
                yield held
                held, size = [], 0
            held.append(piece)
            size += _size([piece])
    if held:
        yield held


def _leads_into(last: Piece, piece: Piece) -> bool:
    """Such a line is not left alone at the end of a passage."""
    return bool(piece.context) and last.text.endswith(piece.context[-1])


def _size(pieces: list[Piece]) -> int:
    return sum(length(piece.text) + 1 for piece in pieces)


def _text(pieces: list[Piece]) -> str:
    first, *others = pieces
    opening = "\n".join([*first.context, first.text])
    return (opening + "".join(each.glue + each.text for each in others)).strip("\n")
