"""Blocks as pieces that fit a passage. Each knows the earlier words that it needs to be true."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from cdg_parlai.core.links import without_addresses
from cdg_parlai.retrieval.document import Block, Code, Heading, Item, Paragraph, Place, Table
from cdg_parlai.retrieval.table_lines import TableLine, table_lines
from cdg_parlai.retrieval.typography import ends_a_sentence, sentences

PASSAGE_CHARACTERS = 700
_LEAD_CHARACTERS = 200
_WORD_WITH_ITS_MARKS = re.compile(r"\S+(?: \[\w+\]| \(\S+\))*")

Context = tuple[str, ...]


class Piece(NamedTuple):
    text: str
    place: Place
    context: Context = ()  # lines to repeat above it, should it open a passage
    glue: str = "\n"  # what joins it to the piece before


def length(text: str) -> int:
    """As a model reads it."""
    return len(without_addresses(text))


def groups(blocks: Sequence[Block], context: Context = (), indent: str = "") -> list[list[Piece]]:
    """A group is best kept whole: a paragraph, or a list or a table with its lead-in."""
    found: list[list[Piece]] = []
    leads: Context = ()
    before: Block | None = None
    for block in blocks:
        if isinstance(before, Heading) or (isinstance(before, Paragraph) and _leads(before, block)):
            is_one_of_a_run = leads and isinstance(block, Paragraph) and before.text[-1] != ":"
            leads = leads if is_one_of_a_run else (*leads[-1:], _lead_in(before.text))
        elif not isinstance(before, Item | Code) or isinstance(block, Paragraph | Heading):
            found.append([])
            leads = ()
        found[-1] += _pieces(block, context + leads, indent)
        before = block if found[-1] else None
    return list(filter(None, found))


def _leads(paragraph: Paragraph, block: Block) -> bool:
    return not isinstance(block, Paragraph | Heading) or not ends_a_sentence(paragraph.text)


def _lead_in(text: str) -> str:
    """The last sentence, or the last few if they are short."""
    *earlier, lead = sentences(text)
    while earlier and length(earlier[-1] + lead) < _LEAD_CHARACTERS // 2:
        lead = f"{earlier.pop()} {lead}"
    return lead if length(lead) <= PASSAGE_CHARACTERS else _chunks(lead)[-1]


def _pieces(block: Block, context: Context, indent: str) -> Iterator[Piece]:
    if isinstance(block, Paragraph | Heading):
        yield from _prose(indent, block.text, block.place, context)
    elif isinstance(block, Code):
        for line in block.text.split("\n"):
            parts = [line] if len(line) <= PASSAGE_CHARACTERS else _chunks(line)
            yield Piece(indent + parts[0], block.place, context)
            yield from (Piece(part, block.place, context, " ") for part in parts[1:])
    elif isinstance(block, Table):
        for row in table_lines(block):
            yield from _row(indent, row, context + tuple(map(_opening, row.above)))
    elif isinstance(block, Item):
        yield from _item(indent, block.marker, block.blocks, block.place, context)
    else:
        yield from _item(
            indent, "", [Paragraph(block.text, block.place), *block.blocks], block.place, context
        )


def _item(
    indent: str, marker: str, blocks: list[Block], place: Place, context: Context
) -> Iterator[Piece]:
    first, *others = blocks
    text, others = (first.text, others) if isinstance(first, Paragraph | Heading) else ("", blocks)
    line = f"{marker} {text}".strip()
    opening, *rest = _prose(indent, line, place.through(first.place), context)
    inner = (*context, indent + _opening(line))
    yield opening
    yield from (piece._replace(context=inner) for piece in rest)
    yield from (piece for group in groups(others, inner, indent + "  ") for piece in group)


def _row(indent: str, row: TableLine, context: Context) -> Iterator[Piece]:
    if length(whole := row.separator.join(row.parts)) <= PASSAGE_CHARACTERS:
        yield Piece(indent + whole, row.place, context)
        return
    name, *others = filter(None, row.parts)
    yield from _prose(indent, name, row.place, context)
    for part in others:
        opening, *rest = _prose("", part, row.place, (*context, _opening(name)))
        yield from (opening._replace(glue=row.separator), *rest)


def _prose(indent: str, text: str, place: Place, context: Context) -> Iterator[Piece]:
    """The whole text if it fits, else whole sentences, else whole words."""
    if length(text) <= PASSAGE_CHARACTERS:
        yield Piece(indent + text, place, context)
        return
    glue = "\n"
    for sentence in sentences(text):
        first, *others = [sentence] if length(sentence) <= PASSAGE_CHARACTERS else _chunks(sentence)
        yield Piece(indent + first, place, context, glue)
        subject = "".join(first.partition(": ")[:2]).strip()
        yield from (Piece(each, place, (*context, subject), " ") for each in others)
        glue, indent = " ", ""


def _opening(text: str) -> str:
    return text if length(text) <= _LEAD_CHARACTERS else _chunks(text)[0]


def _chunks(text: str) -> list[str]:
    chunks = [""]
    for word in _WORD_WITH_ITS_MARKS.findall(text):
        # Only a script with no spaces, or data, has a word that needs cutting.
        size = PASSAGE_CHARACTERS if length(word) > PASSAGE_CHARACTERS else len(word)
        for part in (word[at : at + size] for at in range(0, len(word), size)):
            if chunks[-1] and length(chunks[-1]) + length(part) >= _LEAD_CHARACTERS:
                chunks.append("")
            chunks[-1] = f"{chunks[-1]} {part}".lstrip()
    return chunks
