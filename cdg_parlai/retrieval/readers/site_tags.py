"""The template tags of site generators, such as Jekyll and Hugo, which no reader of a page sees."""

import re

_TAG = r"(?:\{%[^{}]{0,1000}?%\}|\{\{[<%][^{}]{0,1000}?[>%]\}\})"
_CONDITION = r"\{%-? *(?:if|els|endif|unless|endunless|case|when|endcase)"
_FOUND = re.compile(
    r"(?P<code>^ *(?P<fence>```|~~~)(?s:.*?)(?:^ *(?P=fence)|\Z)|`[^`\n]+`)"
    r"|\[(?P<words>[^\[\]]{1,300})\]\( ?\{[{%][^()]{1,500}\)"
    r"|\{%-? *comment *-?%\}(?s:.*?)(?:\{%-? *endcomment *-?%\}|\Z)"
    rf"|^ *(?!{_CONDITION}){_TAG} *$",
    re.MULTILINE,
)


def without_site_tags(text: str) -> str:
    """Those that fill a line, comments, and links' unknown addresses. Lines keep their numbers.

    A condition or a tag within a sentence stays, since the words around it would mislead alone.
    """
    return _FOUND.sub(_kept, text)


def _kept(found: re.Match[str]) -> str:
    kept = found["code"] or found["words"] or ""
    return kept + "\n" * (found[0].count("\n") - kept.count("\n"))
