"""What a line of text shows of its own role, where its format does not say."""

import re
import unicodedata

from cdg_parlai.core.links import without_addresses

BULLET = "-"
WINGDINGS = {"\uf0fc": "✓", "\uf0fe": "✓", "\uf0fb": "✗", "\uf0fd": "✗", "\uf0e0": "→"}
LIST_MARKER = re.compile(
    r"(?P<bullet>[-*+–—]\s|[•◦▪▫●○■□‣⁃·➢►\ue000-\uf8ff])\s*|(?P<number>\d{1,3}[.)]|\(?[a-z]\))\s+"
)
_UNSEEN = re.compile(
    r"\x1b\[[\d;]*m|"  # a terminal's colour
    r"[\x00-\x08\x0e-\x1f\x7f-\x84\x86-\x9f\xad\u200b\ufeff\ud800-\udfff\U000f0000-\U0010ffff]"
)
_SENTENCE_END = re.compile(r"[.!?][\"'”’)\]]*(?: ?\[\w+\])*$")
_BETWEEN_SENTENCES = re.compile(r"(?<=[.!?])(?<!\b\w\.)(?<!\b[MD]r\.)(?<!\b\d\d\.) (?![a-z\[])")
_LABEL = re.compile(r"\*\*|__|[A-Z][\w ]{0,20}[:.)] ")
_UNFINISHED = re.compile(r"(?:,| (?:a|an|and|at|by|for|from|in|is|of|or|the|to|with))$")
_NUMBERING = re.compile(r"^(?:(?:step|part|section|chapter) \d+\W*|\d+(?:\.\d+)*\.|\d\.\d) ?", re.I)
_TOPIC = re.compile(r"(?:how|what|when|where|why|who|which|if|before|after|about)\b", re.I)
_FACT = re.compile(
    r"[£$€%@]|\b\d|: |\w\.\w|\b(?:is|are|was|will|can|cannot|must|may|has|have|costs|takes|we|no|"
    r"not|never|always|only|free|open|opens|closed|closes|daily|allowed|welcome|available|"
    r"included|required|accepted|yes|please)\b|n['’]t\b",
    re.IGNORECASE,
)
_HEADING_WORDS, _QUESTION_CHARACTERS, _FULL_LINE = 8, 300, 55


def printable(text: str) -> str:
    return unicodedata.normalize("NFC", _UNSEEN.sub("", text))


def one_line(text: str) -> str:
    return " ".join(printable(text).split())


def sentences(text: str) -> list[str]:
    return _BETWEEN_SENTENCES.split(text)


def ends_a_sentence(text: str) -> bool:
    return bool(_SENTENCE_END.search(without_addresses(text)[-40:]))


def is_question(text: str) -> bool:
    text = without_addresses(text)
    return text.rstrip("*_\"”’'").endswith("?") and len(text) <= _QUESTION_CHARACTERS


def may_be_heading(text: str) -> bool:
    """It names a topic, and states no fact."""
    words = _NUMBERING.sub("", text)
    if len(words.split()) > _HEADING_WORDS or LIST_MARKER.match(words) or words[:1].islower():
        return False
    is_phrase = any(map(str.isalpha, text)) and text[-1] not in ".!?,;:"
    return is_phrase and bool(_TOPIC.match(words) or not _FACT.search(words))


def is_wrapped(line: str, following: str, is_full: bool = False) -> bool:
    """Whether `following` goes on with `line`. is_full: the page had no room for its first word."""
    is_full, line = is_full or len(line) >= _FULL_LINE, line.rstrip("*_")
    if line.endswith((":", "?")):
        return is_full and following[:1].islower()
    if ends_a_sentence(line) and (is_question(following) or _LABEL.match(following)):
        return False
    return is_full or following[:1].islower() or bool(_UNFINISHED.search(line[-8:]))


def split_marker(text: str) -> tuple[str, str]:
    """A typed bullet or number, if there is one, and the rest."""
    found = LIST_MARKER.match(text)
    if not found or found.end() == len(text):
        return "", text
    return found["number"] or BULLET, text[found.end() :]


def superscript(before: str, raised: str) -> str:
    """Raised text, written so that it cannot join the number before it."""
    mark, before = raised.strip(), before[-20:]
    if not mark or re.fullmatch(r"st|nd|rd|th|[®™©°]", mark):
        return raised
    if mark in ("2", "3") and re.search(r"(?<![a-z])(?:[ckm]?m|ft|yd)$", before):
        return "²" if mark == "2" else "³"
    if re.fullmatch(r"00|49|50|9[059]", mark) and re.search(r"[£$€][\d,]+\.?$", before):
        return "." * (not before.endswith(".")) + mark
    if re.search(r"[x×*] ?10$", before):
        return f"^{mark}"
    is_spaced = raised[-1].isspace() or not before.strip()  # the mark that opens a note is
    return "".join(f" [{each.strip()}]" for each in mark.strip("[]()").split(",")) + " " * is_spaced
