"""Replies that confess ignorance and mention what was asked."""

import re
from collections.abc import Sequence
from random import Random
from typing import Any

from cdg_parlai.core.content_words import is_content_word
from cdg_parlai.core.errors import CdgError
from cdg_parlai.core.text_files import read_text

TEMPLATES = (
    "I don't know about {topic}, sorry.",
    "Sorry, I don't know anything about {topic}.",
    "I'm afraid I have no information about {topic}.",
    "I don't have any information on {topic}.",
    "I'm not sure about {topic}. My notes don't cover it.",
    "I can't answer that: my notes say nothing about {topic}.",
    "I wish I could help, but I don't know about {topic}.",
    "I don't know. I haven't read anything about {topic}.",
    "Hmm, I have no idea about {topic}.",
    "I couldn't find anything about {topic}, so I don't know.",
    "Sorry, I can't tell you about {topic}. I don't have that information.",
    "I'd only be guessing about {topic}, since I don't know.",
)
_PLACEHOLDER = re.compile(r"\{[^{}]*\}")
_TOPIC_WORDS = 4


def add_templates_flag(group: Any) -> None:
    group.add_argument(
        "--cdg-fallback-templates",
        help="A file of fallback replies, one a line, which may hold {topic} and {question}.",
    )


def read_templates(filename: str | None) -> Sequence[str]:
    if not filename:
        return TEMPLATES
    lines = read_text("--cdg-fallback-templates", filename, "a reply on each line").split("\n")
    for number, line in enumerate(lines, start=1):
        if unknown := set(_PLACEHOLDER.findall(line)) - {"{topic}", "{question}"}:
            raise CdgError(
                f"{filename}, line {number}: unknown placeholder {min(unknown)}; "
                "use {topic} or {question}"
            )
    return [line.strip() for line in lines if line.strip()]


def fallback_reply(templates: Sequence[str], turn: str, random: Random) -> str:
    values = {"{topic}": topic(turn), "{question}": turn}
    return _PLACEHOLDER.sub(lambda match: values[match[0]], random.choice(templates))


def topic(turn: str) -> str:
    """A run of content words: a name if the turn has one, else the longest, else "that"."""
    runs: list[list[str]] = [[]]
    for word in re.findall(r"\w[\w'-]*|[^\w\s]", turn.replace("’", "'")):
        if is_content_word(word):
            runs[-1].append(word)
        elif runs[-1]:
            runs.append([])
    best = max(reversed(runs), key=lambda run: (sum(map(str.istitle, run)), len(run)))
    return " ".join(best[-_TOPIC_WORDS:]) or "that"
