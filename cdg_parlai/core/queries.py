"""What a chat's last turn asks, as texts to search for."""

import re
import textwrap
from collections.abc import Sequence

from cdg_parlai.core.content_words import is_content_word
from cdg_parlai.core.ignorance import sounds_like_fallback
from cdg_parlai.core.small_talk import is_small_talk

_TURN_CHARACTERS, _TOPIC_CHARACTERS, _ANSWER_CHARACTERS = 600, 200, 120
_BETWEEN_SENTENCES = re.compile(r"(?<=[.!?])(?<!\b\w\.) +")
_POINTS_BACK = re.compile(r"\b(?:it|that|this|they|them|those|these)\b", re.IGNORECASE)
_OPENING = re.compile(
    r"\W*(?:(?:so|and|but|also|anyway|please)\W+)?(?:how|what|whats|when|where|why|who|which|can|"
    r"could|do|does|did|is|are|am|will|would|should|may|tell)\b",
    re.IGNORECASE,
)


def queries(history: Sequence[str]) -> list[str]:
    """The question alone, then with its background, then with the chat's topic, where they differ.

    A rule can seldom tell a follow-up from a new topic, so both are sought and the reader chooses.
    """
    turn = shortened(history[-1])
    asked = " ".join(filter(_asks, _BETWEEN_SENTENCES.split(turn))) or turn
    earlier = topic(history)
    if earlier and _POINTS_BACK.search(asked) and _content_words(asked) <= 1:
        return [" ".join([*earlier, asked])]  # "How much is it?" alone would only find noise
    return list(dict.fromkeys([asked, turn, *([" ".join([*earlier, asked])] if earlier else [])]))


def topic(history: Sequence[str]) -> list[str]:
    """The partner's last two turns before this one that say something, the older first."""
    earlier = (turn for turn in history[-3:-12:-2] if not is_small_talk(turn[-_TURN_CHARACTERS:]))
    return [shortened(turn, _TOPIC_CHARACTERS) for turn in [*earlier][1::-1]]


def last_answer(history: Sequence[str]) -> str:
    """How the bot's last turn began, if it was an answer."""
    if len(history) < 2 or sounds_like_fallback(answer := history[-2][:_TURN_CHARACTERS]):
        return ""
    is_chat = len(history) > 2 and is_small_talk(history[-3][-_TURN_CHARACTERS:])
    return "" if is_chat else textwrap.shorten(answer, _ANSWER_CHARACTERS, placeholder="")


def shortened(turn: str, most: int = _TURN_CHARACTERS) -> str:
    """A long turn keeps its questions, and as much as fits of what comes last."""
    if len(turn) <= most:
        return turn
    sentences = _BETWEEN_SENTENCES.split(turn.strip())
    kept: dict[int, str] = {}
    for at in sorted(range(len(sentences)), key=lambda at: (not _asks(sentences[at]), -at)):
        if kept and len(sentences[at]) >= most:
            break
        kept[at] = sentences[at][-most:]
        most -= len(kept[at]) + 1
    return " ".join(kept[at] for at in sorted(kept))


def _content_words(text: str) -> int:
    return sum(map(is_content_word, re.findall(r"\w+", text)))


def _asks(sentence: str) -> bool:
    return sentence.endswith("?") or bool(_OPENING.match(sentence))
