"""A PDF's stanzas and tables as blocks, in reading order."""

from collections.abc import Iterator, Set
from dataclasses import replace

from cdg_parlai.retrieval.document import (
    Block,
    Code,
    Heading,
    Item,
    Paragraph,
    Place,
    Row,
    Table,
    nested,
)
from cdg_parlai.retrieval.readers import plain_text
from cdg_parlai.retrieval.readers.pdf.runs import Run
from cdg_parlai.retrieval.readers.pdf.stanzas import Stanza, joined, paragraphs
from cdg_parlai.retrieval.readers.pdf.tables import Grid
from cdg_parlai.retrieval.typography import BULLET, ends_a_sentence

Part = Stanza | Grid

_LARGER = 1.08  # than the body's font, for a heading
_HEADING_LINES = 3
_INDENT = 8  # points: less than this is no indent
_LETTER_WIDTH = 0.6  # of a monospaced font, as a share of its size


def blocks_of(pages: list[list[Part]], body_size: float, words: Set[str]) -> list[Block]:
    headings = {
        round(x.first.size)
        for own in pages
        for x in own
        if isinstance(x, Stanza) and _is_heading(x, body_size)
    }
    levels = {size: min(level, 6) for level, size in enumerate(sorted(headings)[::-1], start=1)}
    found: list[tuple[float, Block]] = []
    for number, parts in enumerate(pages, start=1):
        place, before = Place.at("page", number), None
        for part in _in_reading_order(parts):
            if isinstance(part, Grid):
                blocks: list[Block] = [Table([Row(cells, place) for cells in part.rows], place)]
            elif _is_heading(part, body_size):
                blocks = [Heading(_whole_text(part, words), levels[round(part.first.size)], place)]
            else:
                blocks = _text_blocks(part, place, _margin(part, parts), words)
            is_after_break = before is None or part.box.top < before.box.top
            if is_after_break and found and _carry_on(found, blocks[0], words):
                blocks = blocks[1:]
            found += ((_indent(part, parts), block) for block in blocks)
            before = part
    return nested(found)


def typed_blocks(pages: list[list[Run]]) -> list[Block]:
    """Of a text file that was printed."""
    numbered = enumerate(pages, start=1)
    lines = ((x, Place.at("page", n)) for n, runs in numbered if runs for x in _typed_lines(runs))
    return plain_text.blocks_of(plain_text.Line(*each) for each in lines)


def _typed_lines(runs: list[Run]) -> list[str]:
    lines: list[str] = []
    left = min(run.box.left for run in runs)
    for above, run in zip([None, *runs], runs, strict=False):
        text = f"{run.marker} {run.text}".strip()
        if above and above.box.shares_rows(run.box):
            lines[-1] += f" {text}"
            continue
        lines += [""] if above and run.box.top - above.box.top > 1.8 * run.size else []
        lines.append(" " * round((run.box.left - left) / (_LETTER_WIDTH * run.size)) + text)
    return lines


def _in_reading_order(parts: list[Part]) -> list[Part]:
    """The order of drawing, but for a part that was drawn after one below it or to its right."""
    ordered: list[Part] = []
    for part in parts:
        box = part.box
        later = (
            at
            for at, other in enumerate(each.box for each in ordered)
            if (other.shares_columns(box) and other.top >= box.bottom - 1)
            or (other.left >= box.right and other.shares_rows(box))
        )
        at = next(later, len(ordered))
        while (
            0 < at < len(ordered) and min(x.box.left for x in ordered[at - 1 : at + 1]) >= box.right
        ):
            at -= 1  # before the whole of that column
        ordered.insert(at, part)
    return ordered


def _is_heading(stanza: Stanza, body_size: float) -> bool:
    is_short = len(stanza.lines) <= _HEADING_LINES and stanza.text[-1] not in ".,;"
    has_words = any(map(str.isalpha, stanza.text)) and stanza.first.marker != BULLET
    return stanza.first.size > _LARGER * body_size and is_short and has_words


def _whole_text(stanza: Stanza, words: Set[str]) -> str:
    text = f"{stanza.first.marker} {stanza.first.text}".strip()
    for line in stanza.lines[1:]:
        text = joined(text, line.text, words)
    return text


def _text_blocks(stanza: Stanza, place: Place, margin: float, words: Set[str]) -> list[Block]:
    if all(line.is_monospaced for line in stanza.lines) and not stanza.first.marker:
        return [Code("\n".join(_typed_lines(stanza.lines)), place)]
    lines: list[Block] = list(paragraphs(stanza, place, margin, words))
    return [Item(stanza.first.marker, lines, place)] if stanza.first.marker else lines


def _column(part: Part, parts: list[Part]) -> Iterator[Part]:
    """The parts that start at about its own edge."""
    return (each for each in parts if abs(each.box.left - part.box.left) < 12 * _INDENT)


def _margin(part: Part, parts: list[Part]) -> float:
    """Where lines wrap. A column of short lines shows no such place."""
    right = max(each.box.right for each in _column(part, parts))
    return max(right, part.box.left + 20 * _INDENT)


def _indent(part: Part, parts: list[Part]) -> int:
    return round((part.box.left - min(each.box.left for each in _column(part, parts))) / _INDENT)


def _carry_on(found: list[tuple[float, Block]], block: Block, words: Set[str]) -> bool:
    """Adds to the last block the rest of it that opens a page or a column, if this is that."""
    notes = 0  # footnotes stand between the two
    while notes < len(found) - 1 and getattr(found[-1 - notes][1], "text", "").startswith("["):
        notes += 1
    indent, last = found[-1 - notes]
    if isinstance(last, Table) and isinstance(block, Table):
        is_same = len(last.rows[0].cells) == len(block.rows[0].cells)
        names, first = ([cell.text for cell in each.rows[0].cells] for each in (last, block))
        if is_same and (names == first or not all(x.is_header for x in block.rows[0].cells)):
            last.rows.extend(block.rows[names == first :])
            return True
    end = last.blocks[-1] if isinstance(last, Item) else last
    if not isinstance(end, Paragraph) or not isinstance(block, Paragraph) or end.bold == end.text:
        return False
    is_cut = block.text[0].islower() or (len(end.text) > 80 and not block.bold and last is end)
    if ends_a_sentence(end.text) or end.text[-1] == ":" or not is_cut:
        return False
    whole = replace(
        end, text=joined(end.text, block.text, words), place=end.place.through(block.place)
    )
    if isinstance(last, Item):
        last.blocks[-1] = whole
    else:
        found[-1 - notes] = indent, whole
    return True
