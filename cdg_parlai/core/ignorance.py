"""Tells a reply whose words confess that it does not know, by the fallback paper's method."""

import re

_IGNORANCE = re.compile(
    r"\b(i (do not|don't) (know|have (any|that) information)|no (idea|information)"
    r"|not sure about|(cannot|can't) (answer|tell))\b"
)


def sounds_like_fallback(text: str) -> bool:
    return bool(_IGNORANCE.search(text.lower().replace("’", "'")))
