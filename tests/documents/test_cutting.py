"""The cutter, on documents of any shape."""

import re
from itertools import count

from hypothesis import given, settings
from hypothesis import strategies as st

from cdg_parlai.retrieval.cutting import cut
from cdg_parlai.retrieval.document import (
    Cell,
    Code,
    Document,
    Heading,
    Item,
    Paragraph,
    Place,
    Row,
    Section,
    Table,
)

HERE = Place.at("page", 1)
KINDS = ["paragraph", "heading", "code", "item", "section", "table"]


def random_document(random):
    """It uses no word twice."""
    numbers, words = count(), []

    def text(most=300):
        size = random.choice([1, 3, random.randint(1, most)])
        words.extend(new := [f"W{next(numbers)}x" for _ in range(size)])
        ends = random.choices(["", ".", ":", "?"], [random.choice([10, 300]), 1, 1, 1], k=size)
        return " ".join(word + end for word, end in zip(new, ends, strict=True))

    def cells(width):
        is_header, row = random.random() < 0.3, []
        while len(row) < width:
            row += [Cell(text(40) if random.random() < 0.9 else "", is_header)] * random.choice(
                [1, 1, 2]
            )
        return row

    def block(depth):
        kind = random.choice(KINDS[:3] if depth > 2 else KINDS)
        if kind == "paragraph":
            return Paragraph(own := text(), HERE, random.choice(["", own]))
        if kind == "heading":
            return Heading(text(100), random.randint(1, 4), HERE)
        if kind == "code":
            return Code("\n".join(text(150) for _ in range(3)), HERE)
        if kind == "table":
            width = random.randint(1, 4)
            return Table([Row(cells(width), HERE) for _ in range(random.randint(1, 5))], HERE)
        inner = [block(depth + 1) for _ in range(random.randint(1, 3))]
        return Item("-", inner, HERE) if kind == "item" else Section(text(100), inner, HERE)

    return Document([block(0) for _ in range(random.randint(1, 8))], text(5)), words


@settings(max_examples=300, derandomize=True, deadline=None)
@given(st.randoms(use_true_random=True), st.booleans())
def test_cutting_loses_no_word_and_invents_none(random, is_alone):
    document, words = random_document(random)
    passages = cut("a", [document], is_alone)
    found = {
        word for each in passages for word in re.findall(r"\w+", each.section + " " + each.text)
    }
    assert found == set(words)
    assert [each.number for each in passages] == list(range(1, len(passages) + 1))


def test_a_long_paragraph_is_cut_between_sentences_and_keeps_their_order():
    sentences = [f"Dr. Ada sailed {miles} miles, e.g. to Hull." for miles in range(100)]
    passages = cut("a", [Document([Paragraph(" ".join(sentences), HERE)])])
    assert " ".join(each.text for each in passages) == " ".join(sentences)
    assert all(each.text.startswith("Dr. Ada") for each in passages)
    assert all(650 < len(each.text) <= 700 for each in passages[:-1])
