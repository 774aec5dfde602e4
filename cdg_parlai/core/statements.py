"""A passage's statements: its sentences, list items, table rows and lines of code."""

import re
from collections.abc import Sequence

Span = tuple[int, int]

_LINE = re.compile(r"\S(?:.*\S)?")
_ABBREVIATIONS = ("Mr", "Mrs", "Ms", "Dr", "St", "vs", "Inc", "Ltd", "approx", "Fig")
_BETWEEN_SENTENCES = re.compile(
    r"(?:(?<=[.!?])|(?<=[.!?][\"”’)]))(?<!\b[^\W\d]\.)"
    + "".join(rf"(?<!\b{each}\.)" for each in _ABBREVIATIONS)
    + r" +(?![a-z\[]|\((?:https?:|mailto:|tel:|\.{0,2}/))"
)
MARKER = re.compile(r"(?:-|\d{1,3}[.)]|\(?[a-z]\)) ")


def statements(text: str) -> list[Span]:
    found = []
    for line in _LINE.finditer(text):
        start, marker = line.start(), MARKER.match(line[0])
        for gap in _BETWEEN_SENTENCES.finditer(
            text, start + len(marker[0] if marker else ""), line.end()
        ):
            found.append((start, gap.start()))
            start = gap.end()
        found.append((start, line.end()))
    return found


def holding(text: str, spans: Sequence[Span], facts: Sequence[str]) -> list[int]:
    """Which of the statements `spans` hold a part of any of the `facts`."""
    found = [match.span() for fact in facts for match in fact_pattern(fact).finditer(text)]
    return [
        at for at, (start, end) in enumerate(spans) if any(a < end and b > start for a, b in found)
    ]


def fact_pattern(fact: str) -> re.Pattern[str]:
    """Whatever the case, spacing and apostrophes. A number is not found within a longer one."""
    words = r"\s+".join(re.sub("['’]", "['’]", re.escape(word)) for word in fact.split())
    before = r"(?<!\d)(?<!\d[.,])" if fact[:1].isdigit() else r"\b" * fact[:1].isalpha()
    after = r"(?![.,]?\d)" if fact[-1:].isdigit() else r"\b" * (len(fact) < 4 and fact.isalpha())
    return re.compile(before + words + after, re.IGNORECASE)
