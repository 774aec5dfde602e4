"""Runs as stanzas: the lines of one paragraph, list item, heading or table cell."""

import re
from collections.abc import Iterator, Set
from dataclasses import dataclass, replace
from itertools import pairwise
from statistics import median

from cdg_parlai.core.links import without_addresses
from cdg_parlai.retrieval.document import Paragraph, Place
from cdg_parlai.retrieval.readers.pdf.runs import Box, Run
from cdg_parlai.retrieval.typography import ends_a_sentence, is_wrapped

_USUAL_PITCH = 1.25  # from one line to the next, as a share of the font's size


@dataclass
class Stanza:
    lines: list[Run]
    box: Box

    @property
    def first(self) -> Run:
        return self.lines[0]

    @property
    def text(self) -> str:
        return " ".join(line.text for line in self.lines)

    @property
    def is_bold(self) -> bool:
        return all(line.bold == line.text for line in self.lines)

    def add(self, line: Run) -> None:
        self.lines.append(line)
        self.box = Box.around([self.box, line.box])


def line_pitch(pages: list[list[Run]]) -> float:
    """Measured where a sentence plainly runs on to the next line."""
    pitches = [
        (run.box.top - above.box.top) / run.size
        for runs in pages
        for above, run in pairwise(runs)
        if run.text[0].islower() and not run.marker and run.size == above.size > 0
    ]
    return median([each for each in pitches if 0.9 < each < 2.6] or [_USUAL_PITCH])


def stanzas_of(runs: list[Run], pitch: float) -> list[Stanza]:
    stanzas: list[Stanza] = []
    for run, after in zip(runs, [*runs[1:], None], strict=False):
        is_apart = not stanzas or _opens_a_row(stanzas[-1], run, after) or _ends_a_row(stanzas, run)
        if not is_apart and _continues(stanzas[-1], run, pitch):
            stanzas[-1].add(run)
        else:
            stanzas.append(Stanza([run], run.box))
    return stanzas


def _continues(stanza: Stanza, run: Run, pitch: float) -> bool:
    last = stanza.lines[-1]
    if run.marker or run.cell != last.cell or abs(run.size - last.size) > 0.6:
        return False
    is_near = 0.5 < (run.box.top - last.box.top) / max(run.size, 1) < pitch + 0.25
    is_restyled = (run.bold == run.text) != (last.bold == last.text) and not run.text[0].islower()
    is_outdented = stanza.first.marker and run.box.left < stanza.box.left + 1
    if is_outdented and (ends_a_sentence(last.text) or not run.text[0].islower()):
        return False
    is_alike = not is_restyled and run.is_monospaced == last.is_monospaced
    return is_near and is_alike and run.box.shares_columns(stanza.box)


def _opens_a_row(stanza: Stanza, run: Run, after: Run | None) -> bool:
    """A table's first cell may stand close under the paragraph above."""
    if after is None or not run.box.shares_rows(after.box) or after.box.left < run.box.right:
        return False
    return after.box.left < stanza.box.right and not run.text[0].islower()


def _ends_a_row(stanzas: list[Stanza], run: Run) -> bool:
    """The last stanza is a cell, and the run starts under the cell to its left."""
    left, last = stanzas[-2:][0].box, stanzas[-1].box
    is_cell = left.right <= last.left and left.shares_rows(last)
    return is_cell and run.box.left < left.right and not run.text[0].islower()


def beside(stanza: Stanza, following: Stanza) -> Stanza:
    """Two parts of one line, joined."""
    last, (first, *others) = stanza.lines[-1], following.lines
    bold = f"{last.bold} {first.bold}".strip() if last.bold == last.text else last.bold
    box, is_monospaced = (
        Box.around([last.box, first.box]),
        last.is_monospaced and first.is_monospaced,
    )
    text = last.text + " " * (first.text[0] not in ".,;:?!)") + first.text
    line = replace(last, text=text, bold=bold, box=box, is_monospaced=is_monospaced)
    return Stanza([*stanza.lines[:-1], line, *others], Box.around([stanza.box, following.box]))


def paragraphs(stanza: Stanza, place: Place, margin: float, words: Set[str]) -> Iterator[Paragraph]:
    """margin: where the column ends. words: the document's, by which a hyphen is judged."""
    text, bold = stanza.first.text, stanza.first.bold
    for above, line in pairwise(stanza.lines):
        share = len(line.text.split()[0]) / len(without_addresses(line.text))
        next_word = share * (line.box.right - line.box.left)
        was_full = above.box.right + next_word + line.size > margin
        if is_wrapped(above.text, line.text, was_full):
            bold = joined(bold, line.bold, words) if bold == text and line.bold else bold
            text = joined(text, line.text, words)
        else:
            yield Paragraph(text, place, bold)
            text, bold = line.text, line.bold
    yield Paragraph(text, place, bold)


def joined(line: str, following: str, words: Set[str]) -> str:
    """A hyphen at a line's end goes if the whole word is found elsewhere."""
    start, end = re.search(r"(\w+)-$", line[-40:]), re.match(r"\w+", following)
    if not start or not end:
        return f"{line} {following}"
    is_one_word = (start[1] + end[0]).lower() in words
    return (line[:-1] if is_one_word else line) + following
