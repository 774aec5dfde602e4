"""The shortest part of a passage that is true alone: a statement, and what it leans on."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby, takewhile

from cdg_parlai.core.evidence import Evidence, Passage
from cdg_parlai.core.links import without_addresses, without_relative_addresses
from cdg_parlai.core.statements import MARKER, Span, statements
from cdg_parlai.retrieval.search import terms
from cdg_parlai.retrieval.typography import ends_a_sentence, is_question

_LOOKS_BACK = re.compile(
    r"\W*(?:it(?!['’]?s? ?(?:is )?(?:not )?(?:possible|important|best))|its|this|that|those|"
    r"these(?! days)|they|their|he|she|his|her|both|either|such|doing so|then|afterwards|otherwise|"
    r"however|but|instead|alternatively|so|therefore|for (?:example|instance)|if (?:so|not))\b"
    r"|(?:\S+ ){1,4}(?:(?:this|that|it|they|them)\b(?! is how)|these|those)"
    r"|.*\b(?:do (?:so|this|that)|in (?:this|that) case|the (?:former|latter))\b",
    re.IGNORECASE,
)
_QUALIFIES = re.compile(
    r"\W*(?:however|but|except|unless|otherwise|that said|note|important|warning|caution)\b"
    r"|.*\b(?:exceptions?|exclud\w+|(?:does not|doesn['’]t|do not|don['’]t|only) appl\w+|"
    r"appl\w+ only)\b"
    r"|\W*(?:this|that|it|these|they)\b.*\b(?:only|not|unless|except|must)\b",
    re.IGNORECASE,
)
_VERDICT = re.compile(
    r"\W*(?:(?:yes|yep|nope|sure|of course|absolutely)\b|(?:no|not \w+)[,.!:;])", re.I
)
_ASKS_FOR_STEPS = re.compile(r"\bhow (?:to|do|can|should|would)\b|\bsteps\b|\bway to\b", re.I)
_ASKS_FOR_A_STEP = re.compile(r"\bwhat(?: is|.?s| was) step (\d+)", re.I)
_ROW = re.compile(r"[^:;]+: .*; [^:;]+: ")
_NOTE_MARK = re.compile(r"\[(?:\w{1,12}|[*†‡]+)\]")
_PLAIN_HEADINGS = """
    overview introduction summary general details information info basics faq frequently asked
    questions answers help guide policy policies notes ways costs prices times works things know
    long reach contact us touch prerequisites requirements resolution solution troubleshooting
"""
_PLAIN_HEADING_TERMS = set(terms(_PLAIN_HEADINGS))
_INTRODUCES = re.compile(r"\b(?:these|following|below|not|cannot|never|only|except)\b|n['’]t", re.I)
_FEW_WORDS = 2


@dataclass(frozen=True)
class _Line:
    text: str  # without its indent
    indent: int
    statements: range

    @property
    def marker(self) -> str:
        return found[0] if (found := MARKER.match(self.text)) else ""

    @property
    def is_row(self) -> bool:
        return bool(_ROW.match(self.text))

    @property
    def is_bare(self) -> bool:
        """An entry with no sign of its kind: a line of code, or a title with no style."""
        return self.is_entry and not (self.marker or self.is_row)

    @property
    def announces(self) -> bool:
        return without_addresses(self.text).endswith(":")

    @property
    def is_entry(self) -> bool:
        """Of a list, a table or a block of code."""
        is_prose = self.announces or ends_a_sentence(self.text)
        return bool(self.marker or self.indent) or self.is_row or not is_prose


def excerpt(text: str, chosen: Sequence[int], turn: str) -> tuple[Span, ...]:
    """Where the `chosen` statements of `text` stand, with all that they need to answer `turn`."""
    passage = _Passage(text)
    chosen = passage.step_asked_for(turn) or chosen
    kept, waiting = set[int](), list(chosen)
    waiting += [other for at in chosen for other in passage.completing(at, turn)]
    while waiting:
        if (at := waiting.pop()) not in kept:
            kept.add(at)
            waiting += passage.needed_by(at)
    runs = [
        [at for _, at in run] for _, run in groupby(enumerate(sorted(kept)), lambda p: p[1] - p[0])
    ]
    return tuple((passage.spans[run[0]][0], passage.spans[run[-1]][1]) for run in runs)


def quotation(evidence: Evidence, turn: str) -> str:
    """The marked words, under their heading if that says something which they and `turn` do not."""
    whole, text, before = evidence.passage.text, "", 0
    for start, end in evidence.spans:
        _, line_break, skipped = whole[before:start].rpartition("\n")
        indent = skipped if skipped.isspace() else ""
        text, before = text + (line_break + indent if line_break else " ") + whole[start:end], end
    text = without_relative_addresses(text.strip())
    if "\n" not in text:
        text = text.removeprefix("- ")
    heading = _needed_heading(evidence.passage, text, turn)
    return f"{heading}{'' if heading[-1] in '?:.!' else ':'}\n{text}" if heading else text


def _needed_heading(passage: Passage, text: str, turn: str) -> str:
    heading = passage.section.rpartition(" > ")[2]
    own, asked = set(terms(heading)), set(terms(turn))
    if _VERDICT.match(text) and is_question(heading):  # it may be the opposite of what was asked
        return (
            ""
            if re.findall(r"\w+", heading.lower()) == re.findall(r"\w+", turn.lower())
            else heading
        )
    is_bare = not ends_a_sentence(text) and ":" not in text
    return heading if is_bare or own - asked - set(terms(text)) - _PLAIN_HEADING_TERMS else ""


class _Passage:
    def __init__(self, text: str) -> None:
        self.spans = statements(text)
        self._texts = [without_addresses(text[start:end]) for start, end in self.spans]
        self._lines: list[_Line] = []
        self._line_of: list[int] = []
        starts = [text.rfind("\n", 0, start) + 1 for start, _ in self.spans]
        for start, own in groupby(range(len(starts)), starts.__getitem__):
            members = list(own)
            first, last = self.spans[members[0]][0], self.spans[members[-1]][1]
            self._line_of += [len(self._lines)] * len(members)
            self._lines.append(
                _Line(text[first:last], first - start, range(members[0], members[-1] + 1))
            )

    def step_asked_for(self, turn: str) -> list[int]:
        numbers = _ASKS_FOR_A_STEP.findall(turn)
        return [*_statements_of(each for each in self._lines if each.marker[:-2] in numbers)]

    def completing(self, at: int, turn: str) -> Iterator[int]:
        """What a chosen statement announces, or is only a part of."""
        number, text = self._line_of[at], self._texts[at]
        line, lead = self._lines[number], self._lead_in(number)
        is_code = line.is_bare and lead is not None and self._lines[lead].announces
        is_step = line.marker[:1].isalnum() and _ASKS_FOR_STEPS.search(turn)
        is_name = line.marker and not ends_a_sentence(text) and ":" not in text
        if announced := list(self._announced_by(at)):
            yield from announced
        elif is_code or is_step or (is_name and not {*terms(text)} & {*terms(turn)}):
            yield from _statements_of(self._block(number))
        is_short = len(text.split()) <= _FEW_WORDS and not line.is_entry
        if at + 1 < len(self._texts) and (is_short or text.endswith("?")):
            yield at + 1

    def needed_by(self, at: int) -> Iterator[int]:
        number, text = self._line_of[at], self._texts[at]
        line = self._lines[number]
        yield from line.statements if line.is_row else line.statements[: bool(line.marker)]
        is_first = at == line.statements[0]
        looks_back = _LOOKS_BACK.match(text) or _VERDICT.match(text)
        if at and looks_back and not (is_first and line.is_entry) and not text.endswith(":"):
            yield at - 1
        if not is_first and _VERDICT.match(self._texts[at - 1]):
            yield at - 1
        if (lead := self._lead_in(number)) is not None and _leans_on(line, self._lines[lead]):
            yield self._lines[lead].statements[-1]
        after = self._after(at)
        if after < len(self._texts) and _QUALIFIES.match(self._texts[after]):
            yield from (after, *self._announced_by(after))
        for mark in _NOTE_MARK.findall(text, 1):
            yield from _statements_of(each for each in self._lines if each.text.startswith(mark))

    def _after(self, at: int) -> int:
        """The next statement that could qualify this one. For an entry, it follows the list."""
        number = self._line_of[at]
        if at < self._lines[number].statements[-1] or not self._lines[number].is_entry:
            return at + 1
        return self._block(number)[-1].statements[-1] + 1

    def _lead_in(self, number: int) -> int | None:
        """The line that an entry stands under, or that announces a paragraph."""
        line = self._lines[number]
        for earlier in reversed(range(number)):
            above = self._lines[earlier]
            is_title = above.is_bare and not above.indent
            if not line.is_entry:
                return earlier if (above.announces and not above.marker) or is_title else None
            if above.indent < line.indent or not above.is_entry:
                return earlier
            if is_title and not line.is_bare:
                return earlier
        return None

    def _announced_by(self, at: int) -> Iterator[int]:
        line, *later = self._lines[self._line_of[at] :]
        if at == line.statements[-1] and line.announces:
            least = line.indent + bool(line.marker)
            entries = [*takewhile(lambda each: each.is_entry and each.indent >= least, later)]
            yield from _statements_of(entries or later[:1])

    def _block(self, number: int) -> Sequence[_Line]:
        """The entries around one."""
        above = takewhile(lambda each: each.is_entry, reversed(self._lines[:number]))
        return [*[*above][::-1], *takewhile(lambda each: each.is_entry, self._lines[number:])]


def _statements_of(lines: Iterable[_Line]) -> Iterator[int]:
    return (at for line in lines for at in line.statements)


def _leans_on(line: _Line, above: _Line) -> bool:
    """A whole sentence in a list needs no paragraph that merely stands before the list."""
    is_introduced = above.announces or above.is_entry or _INTRODUCES.search(above.text[-200:])
    return bool(is_introduced) or not (line.marker and ends_a_sentence(line.text))
