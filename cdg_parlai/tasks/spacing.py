"""Undoes the spaces that corpora put around punctuation, so that models learn typed text."""

import re

_STRAIGHT = str.maketrans({"’": "'", "‘": "'", "′": "'", "“": '"', "”": '"', "。": ".", "、": ","})
_RULES = [
    (re.compile(pattern), replacement)
    for pattern, replacement in [
        (r"\s+", " "),
        (r"(?i)(?<=\w) ?\\? ?' ?(s|t|m|d|ll|ve|re|am|clock)\b", lambda m: "'" + m[1].lower()),
        (r'" ?([^"]*?) ?"', r'"\1"'),
        (r"(^| )' ([^']+?) '(?= |$)", r"\1'\2'"),
        (r"(?<=s) '(?= )", "'"),
        (r"(?<=\d) ([.:]) (?=\d\d\b)", r"\1"),
        (r"(?<=\d) , (?=\d{3}\b)", ","),
        (r" (?=[.,!?;:%)])", ""),
        (r"(?<=[($£¥]) ", ""),
        (r"(?<=[a-z]{2}[.!?])(?=[A-Z])", " "),
    ]
]


def as_typed(text: str) -> str:
    text = text.translate(_STRAIGHT)
    for pattern, replacement in _RULES:
        text = pattern.sub(replacement, text)  # type: ignore[call-overload]
    return text.strip()
