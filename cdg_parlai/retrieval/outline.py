"""Finds the questions, headings and lists that an author typed and gave no style."""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise

from cdg_parlai.retrieval.document import (
    QUESTION_LEVEL,
    UNSTYLED_LEVEL,
    Block,
    Heading,
    Item,
    Paragraph,
    Section,
)
from cdg_parlai.retrieval.typography import (
    BULLET,
    is_question,
    may_be_heading,
    sentences,
    split_marker,
)

_QUESTION_LABEL = re.compile(r"(?<!\S)(?:Q|Question|QUESTION) ?\d* ?(?:[:.)]|[-–] ) ?", re.ASCII)
_ANSWER_LABEL = re.compile(r"(?<!\S)(?:A|Ans|Answer|ANSWER) ?\d* ?(?::|[.)-] |– ) ?")
_QUESTION_CHARACTERS = 500


def outlined(blocks: list[Block]) -> list[Block]:
    found: list[Block] = []
    parts = [part for block, after in _with_next(blocks) for part in _parted(block, after)]
    for block, after in _with_next(parts):
        before = found[-1] if found else None
        if isinstance(block, Paragraph):
            found.append(_in_its_role(block, before, after))
        elif isinstance(block, Item):
            found.append(_item_or_question(block, before, after))
        elif isinstance(block, Section):
            found.append(replace(block, blocks=outlined(block.blocks)))
        else:
            found.append(block)
    return found


def _with_next(blocks: list[Block]) -> Iterator[tuple[Block, Block | None]]:
    return zip(blocks, [*blocks[1:], None], strict=False)


def _parted(block: Block, after: Block | None) -> Iterator[Block]:
    """A paragraph may hold a question with its answer, or several."""
    if not isinstance(block, Paragraph):
        yield block
    elif questions := list(_labelled_questions(block.text, after)):
        if opening := block.text[: questions[0][0]].strip():
            yield Paragraph(opening, block.place)
        ends = [start for start, *_ in questions[1:]] + [len(block.text)]
        for (_, question, answer_start), end in zip(questions, ends, strict=True):
            yield Heading(question, QUESTION_LEVEL, block.place)
            if answer := block.text[answer_start:end].strip():
                yield Paragraph(answer, block.place)
    elif is_question(block.bold) and (answer := block.text.removeprefix(block.bold).strip()):
        yield Heading(block.bold, QUESTION_LEVEL, block.place)
        yield Paragraph(answer, block.place)
    else:
        yield block


def _labelled_questions(text: str, after: Block | None) -> Iterator[tuple[int, str, int]]:
    """Where each label starts, its question, and where its answer starts. "Q1: £5m" is none."""
    is_answer_next = isinstance(after, Paragraph) and _ANSWER_LABEL.match(after.text)
    for label, following in pairwise([*_QUESTION_LABEL.finditer(text), None]):
        assert label
        rest = text[label.end() : following.start() if following else None]
        mark = rest.find("?", 0, _QUESTION_CHARACTERS) + 1
        answer = _ANSWER_LABEL.search(rest, mark, _QUESTION_CHARACTERS)
        if answer and not (mark and rest[: answer.start()].rstrip()[-1].isalnum()):  # "Plan A:"
            end = answer.start()
        else:
            end = len(rest) if is_question(rest) or (is_answer_next and not following) else mark
        if question := rest[:end].strip():
            yield label.start(), question, label.end() + end


def _in_its_role(block: Paragraph, before: Block | None, after: Block | None) -> Block:
    text, is_bold = block.text, block.bold == block.text
    if _asks(before) and (label := _ANSWER_LABEL.match(text)) and text[label.end() :]:
        is_option = text.startswith(("A.", "A)")) and _opens_with(after, ("B.", "B)"))
        return block if is_option else Paragraph(text[label.end() :], block.place)
    marker, rest = split_marker(text)
    is_answered = after is not None and not isinstance(after, Heading)
    if is_question(text) and is_answered and (is_bold or _is_lone_question(marker, rest, before)):
        return Heading(rest, QUESTION_LEVEL, block.place)
    if is_bold and after is not None and may_be_heading(text):
        return Heading(text, UNSTYLED_LEVEL, block.place)
    return Item(marker, [Paragraph(rest, block.place)], block.place) if marker else block


def _is_lone_question(marker: str, text: str, before: Block | None) -> bool:
    """Not one of a checklist, nor the close of a statement."""
    if _asks(before):  # it is the answer
        return False
    is_listed = marker == BULLET or (marker and isinstance(before, Item))
    return not is_listed and (
        len(sentences(text)) == 1 or text.startswith(("I ", "I'", "I’", "My "))
    )


def _item_or_question(item: Item, before: Block | None, after: Block | None) -> Block:
    """A FAQ may be a list, with each answer inside its item or below it."""
    first, *others = blocks = outlined(item.blocks)
    is_step = isinstance(before, Item) and item.marker != BULLET
    if isinstance(first, Heading) and first.level == QUESTION_LEVEL and others and not is_step:
        return Section(_numbered(item.marker, first.text), others, item.place)
    is_alone = not others and not isinstance(before, Item) and isinstance(after, Paragraph)
    if isinstance(first, Paragraph | Heading) and is_question(first.text) and is_alone:
        return Heading(_numbered(item.marker, first.text), QUESTION_LEVEL, item.place)
    return replace(item, blocks=blocks)


def _numbered(marker: str, text: str) -> str:
    return text if marker == BULLET else f"{marker} {text}"


def _asks(block: Block | None) -> bool:
    return isinstance(block, Heading) and (block.level == QUESTION_LEVEL or is_question(block.text))


def _opens_with(block: Block | None, starts: tuple[str, ...]) -> bool:
    return isinstance(block, Paragraph) and block.text.startswith(starts)
