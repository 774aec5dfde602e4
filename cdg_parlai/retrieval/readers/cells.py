"""A table's cells, for the formats in which a cell holds blocks of its own."""

from collections.abc import Iterator

from cdg_parlai.core.evidence import as_sentence
from cdg_parlai.retrieval.document import Block, Cell, Heading, Item, Paragraph, Section, Table
from cdg_parlai.retrieval.typography import BULLET, one_line


def cell_of(blocks: list[Block], is_header: bool) -> Cell:
    is_bold = all(
        isinstance(each, Heading) or (isinstance(each, Paragraph) and each.bold == each.text)
        for each in blocks
    )
    is_header = is_header or (bool(blocks) and is_bold)
    *earlier, last = [*flat_lines(blocks)] or [""]
    return Cell(" ".join([*(earlier if is_header else map(as_sentence, earlier)), last]), is_header)


def flat_lines(blocks: list[Block]) -> Iterator[str]:
    for block in blocks:
        if isinstance(block, Table):
            rows = (" ".join(cell.text for cell in dict.fromkeys(row.cells)) for row in block.rows)
            yield from filter(None, map(one_line, rows))
        elif isinstance(block, Item):
            marker = "" if block.marker == BULLET else block.marker
            yield one_line(" ".join([marker, *flat_lines(block.blocks)]))
        else:
            yield one_line(block.text)
            yield from flat_lines(block.blocks if isinstance(block, Section) else [])


def is_layout(cells: list[list[list[Block]]]) -> bool:
    """Whether a table only places things on the page. `cells` holds each row's cells' blocks."""
    holds_pages = any(
        len(blocks) > 1 and any(isinstance(block, Heading | Table) for block in blocks)
        for row in cells
        for blocks in row
    )
    return holds_pages or len(cells) < 2 or all(len(row) < 2 for row in cells)
