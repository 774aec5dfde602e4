"""The template tags of site generators, such as Jekyll and Hugo, which no reader of a page sees."""

import re

_TAG = r"(?:\{%[^{}]{0,1000}?%\}|\{\{[<%][^{}]{0,1000}?[>%]\}\})"
_CONDITION = r"\{%-? *(?:if|els|endif|unless|endunless|case|when|endcase)"
_BOX = r"\{%-? *(?:end)?(?:callout|note|tip|hint|warning|alert|info)\b[^{}\n]{0,200}?%\}"
_ATTRIBUTES = r"(?<=\))\{:[^{}\n]{1,200}\}"  # of a link, in Kramdown
_FOUND = re.compile(
    r"(?P<code>^ *(?P<fence>```|~~~)(?s:.*?)(?:^ *(?P=fence)|\Z)|`[^`\n]+`)"
    r"|\[(?P<words>[^\[\]]{1,300})\]\( ?\{[{%][^()]{1,500}\)"
    r"|\{%-? *comment *-?%\}(?s:.*?)(?:\{%-? *endcomment *-?%\}|\Z)"
    rf"|^ *(?!{_CONDITION}){_TAG} *$|{_BOX}|{_ATTRIBUTES}",
    re.MULTILINE,
)


def without_site_tags(text: str) -> str:
    """Those that fill a line or frame a box, comments, and links' attributes or unknown addresses.

    A condition or another tag in a sentence stays, since the words around it would mislead alone.
    Lines keep their numbers.
    """
    return _FOUND.sub(_kept, text)


def _kept(found: re.Match[str]) -> str:
    kept = found["code"] or found["words"] or ""
    return kept + "\n" * (found[0].count("\n") - kept.count("\n"))
