"""Chats in the common `messages` form, as turns that alternate."""

from collections.abc import Mapping, Sequence
from itertools import groupby
from typing import Any, NamedTuple

from cdg_parlai.core.errors import CdgError

_SPEAKERS = ("user", "assistant")
_SYSTEM = ("system", "developer")
_UNSPOKEN = (*_SYSTEM, "tool", "function")


class Spoken(NamedTuple):
    role: str
    text: str
    attributes: Any
    is_learnt: bool  # a training file may give a reply the "weight" 0


def read_messages(messages: Any) -> list[Spoken]:
    """What the user and the assistant say. A speaker's messages in a row are one turn."""
    if not isinstance(messages, list) or not all(isinstance(each, dict) for each in messages):
        raise CdgError('"messages" should be a list like [{"role": "user", "content": "Hi!"}]')
    spoken = []
    for number, message in enumerate(messages, start=1):
        role = str(message.get("role")).lower()
        if role not in _SPEAKERS + _UNSPOKEN:
            raise CdgError(f'message {number} should have the "role" user, assistant or system')
        content = message.get("content") or message.get("refusal")
        if role in _SPEAKERS and (text := _text(number, content)):
            is_learnt = message.get("weight") not in (0, "0")
            spoken.append(Spoken(role, text, message.get("attributes"), is_learnt))
    runs = (list(run) for _, run in groupby(spoken, key=lambda each: each.role))
    return list(map(_as_one_turn, runs))


def system_text(messages: Sequence[Mapping[str, Any]]) -> str:
    """All that the system says, in messages that `read_messages` has accepted."""
    said = (
        _text(number, message.get("content"))
        for number, message in enumerate(messages, start=1)
        if message["role"].lower() in _SYSTEM
    )
    return " ".join(filter(None, said))


def _as_one_turn(run: list[Spoken]) -> Spoken:
    text, is_learnt = " ".join(each.text for each in run), all(each.is_learnt for each in run)
    return run[-1]._replace(text=text, is_learnt=is_learnt)


def _text(number: int, content: Any) -> str:
    parts = content if isinstance(content, list) else [content or ""]
    texts = [p.get("text", p.get("refusal")) if isinstance(p, dict) else p for p in parts]
    if not all(isinstance(text, str) for text in texts):
        raise CdgError(f'the "content" of message {number} should be text')
    return " ".join(" ".join(map(str, texts)).split())
