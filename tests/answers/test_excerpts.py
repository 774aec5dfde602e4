"""An answer is the shortest evidence that is true alone. A star marks the reader's choice."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cdg_parlai.core.evidence import Evidence, Passage
from cdg_parlai.core.statements import statements
from cdg_parlai.replying.excerpts import excerpt, quotation

STEPS = "1. Switch off\n2. *Hold the button\n3. Switch on"
LIST = "Hello. These cannot be returned:\n- bread\n- *helmets\n- paint"


def answer(starred, turn="?", section=""):
    text, place = starred.replace("*", ""), starred.index("*")
    (chosen,) = (at for at, (start, end) in enumerate(statements(text)) if start <= place < end)
    spans = excerpt(text, [chosen], turn)
    return quotation(Evidence(Passage("a.md", 1, section, text), 0, spans=spans), turn)


@pytest.mark.parametrize(
    ("starred", "turn", "expected"),
    [
        ("We ship. *Ask Dr. Ray, e.g. Monday. Bye.", "?", "Ask Dr. Ray, e.g. Monday."),
        ("We ship. *Post is £4.95. Cats sleep.", "?", "Post is £4.95."),
        ("Hello. Post is £4. *It is free for members.", "?", "Post is £4. It is free for members."),
        (
            "*Returns are free. However, sofas cost £9. Bye now.",
            "?",
            "Returns are free. However, sofas cost £9.",
        ),
        (
            "*Returns are free. Sale goods are excluded.",
            "?",
            "Returns are free. Sale goods are excluded.",
        ),
        (LIST, "Can I return a helmet?", "These cannot be returned:\n- helmets"),
        (LIST, "What must I keep?", "These cannot be returned:\n- bread\n- helmets\n- paint"),
        (
            "Not covered:\n- Damage\n  - by frost\n  - *by pets",
            "pets?",
            "Not covered:\n- Damage\n  - by pets",
        ),
        (
            "Returns:\n- *pots\n- tools\nExcept in the sale.",
            "pots?",
            "Returns:\n- pots\nExcept in the sale.",
        ),
        ("We pack by hand.\n- Slow is £4.\n- *Fast is £9.", "?", "Fast is £9."),
        ("- Grower is big. Ask. *The price is £24.", "?", "Grower is big. The price is £24."),
        ("Size: S; Price: £4\n*Size: M; Price: £9", "?", "Size: M; Price: £9"),
        (STEPS, "Which button?", "2. Hold the button"),
        (STEPS, "What is step 3?", "3. Switch on"),
        (STEPS, "How do I reset it?", STEPS.replace("*", "")),
        ("*Run:\ncd /opt\n./go --now\nWait a day or two.", "?", "Run:\ncd /opt\n./go --now"),
        ("Run:\ncd /opt\n*./go --now\nWait a day or two.", "?", "Run:\ncd /opt\n./go --now"),
        (
            "For members:\n*Entry costs nothing at all.",
            "?",
            "For members:\nEntry costs nothing at all.",
        ),
        (
            "*A locker is £25 [1] a year. Ask.\n[1] With VAT.",
            "?",
            "A locker is £25 [1] a year.\n[1] With VAT.",
        ),
        (
            "*See terms (./t.md) and form (https://a.example).",
            "?",
            "See terms and form (https://a.example).",
        ),
    ],
)
def test_a_statement_comes_with_what_it_needs(starred, turn, expected):
    assert answer(starred, turn) == expected


@pytest.mark.parametrize(
    ("section", "starred", "turn", "expected"),
    [
        (
            "FAQ > Are dogs let in?",
            "*No. Sorry, Rex.",
            "Are dogs banned?",
            "Are dogs let in?\nNo. Sorry, Rex.",
        ),
        ("FAQ > Are dogs let in?", "*No. Sorry, Rex.", "are dogs let in", "No. Sorry, Rex."),
        (
            "Refunds > Annual plans",
            "*We pay you back.",
            "Refund?",
            "Annual plans:\nWe pay you back.",
        ),
        ("Delivery > Costs", "*Standard post is £4.", "How much?", "Standard post is £4."),
        ("Returns > How long you have", "*Cards are final.", "Refund?", "Cards are final."),
        ("Safe for cats", "- Fern\n- *Palm", "Is palm safe for cats?", "Safe for cats:\nPalm"),
    ],
)
def test_a_heading_is_given_where_the_words_would_mislead_without(section, starred, turn, expected):
    assert answer(starred, turn, section) == expected


PIECES = [
    "It is.",
    "Yes.",
    "But no.",
    "List:",
    "- a",
    "  - b",
    "1. Go.",
    "K: v; L: w",
    "[1] n",
    "x [1]",
]


@settings(derandomize=True, max_examples=200)
@given(
    st.lists(st.tuples(st.sampled_from(PIECES), st.sampled_from([" ", "\n"])), min_size=1),
    st.data(),
)
def test_spans_are_ordered_hold_the_choice_and_lose_no_word_between_statements(pieces, data):
    text = "".join(piece + gap for piece, gap in pieces)
    whole = statements(text)
    assert " ".join(text[start:end] for start, end in whole).split() == text.split()
    chosen = data.draw(st.integers(0, len(whole) - 1))
    spans = excerpt(text, [chosen], "how do i")
    edges = [edge for span in spans for edge in span]
    assert edges == sorted(set(edges))
    assert any(start <= whole[chosen][0] and whole[chosen][1] <= end for start, end in spans)
