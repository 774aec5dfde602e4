"""A footnote goes with the passages that cite it, and not under the heading above it."""

import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from cdg_parlai.retrieval.document import Block, Item, Paragraph, Place, Section, Table

_MARK = re.compile(r"\[(\w{1,12}|[*†‡]+)\]")
_NOTE_CHARACTERS = 500


@dataclass(frozen=True)
class Footnotes:
    by_mark: dict[str, list[Paragraph]]  # a mark may be used afresh on each page

    @classmethod
    def taken_from(cls, blocks: list[Block]) -> tuple["Footnotes", list[Block]]:
        """The notes, and the other blocks. A note opens with a mark that was cited before it."""
        notes, others, cited = defaultdict(list), [], set[str]()
        for block in blocks:
            mark = _MARK.match(block.text) if isinstance(block, Paragraph) else None
            if isinstance(block, Paragraph) and mark and mark[1] in cited and _is_short(block):
                notes[mark[1]].append(block)
                cited.remove(mark[1])
            else:
                others.append(block)
                cited.update(each for text in _texts(block) for each in _MARK.findall(text, 1))
        return cls(dict(notes)), others

    def cited_in(self, text: str, place: Place) -> Iterator[str]:
        for mark in dict.fromkeys(_MARK.findall(text)):
            if notes := self.by_mark.get(mark):
                first = bisect_left(notes, place.first, key=lambda note: note.place.last)
                first = min(first, len(notes) - 1)
                last = bisect_left(notes, place.last, key=lambda note: note.place.last)
                yield from (note.text for note in notes[first : last + 1])


def _is_short(note: Paragraph) -> bool:
    return len(note.text) <= _NOTE_CHARACTERS


def _texts(block: Block) -> Iterator[str]:
    if isinstance(block, Table):
        yield from (cell.text for row in block.rows for cell in row.cells)
    elif not isinstance(block, Item):
        yield block.text
    if isinstance(block, Item | Section):
        yield from (text for inner in block.blocks for text in _texts(inner))
