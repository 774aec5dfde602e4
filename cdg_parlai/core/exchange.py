"""What goes into a reply and what comes out, whatever writes it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol

from cdg_parlai.core.evidence import Evidence

_SILENCE = "__SILENCE__"  # ParlAI's word for a turn in which nothing is said

History = str | Sequence[str]  # the partner's turn, or all the turns, ending with the partner's
Listener = Callable[[str, int], bool]  # hears the settled text and its tokens. False ends it


@dataclass(frozen=True)
class Request:
    """history: the turns, ending with the partner's.

    knowledge: a text to answer from, in place of any documents.
    evidence: what a search of either found, the best first, or None before any search.
    seed: if given, a batch samples by its requests' seeds and not by what came before.
    """

    history: tuple[str, ...]
    attributes: Mapping[str, Any] = field(default_factory=dict)
    knowledge: str | None = None
    evidence: tuple[Evidence, ...] | None = None
    listener: Listener | None = None
    seed: int | None = None

    @property
    def has_knowledge(self) -> bool:
        return bool(self.knowledge and not self.knowledge.isspace())

    @classmethod
    def of(
        cls,
        history: History,
        attributes: Mapping[str, Any] | None = None,
        knowledge: str | None = None,
    ) -> "Request":
        """From turns as people type them."""
        turns = [history] if isinstance(history, str) else history
        lines = spoken_lines("\n".join(" ".join(turn.split()) for turn in turns))
        return cls(tuple(lines), attributes or {}, knowledge)


class Candidate(NamedTuple):
    text: str
    score: float  # its log-probability, under the length penalty
    tokens: int


@dataclass(frozen=True)
class Reply:
    """The verdict comes from a fallback model, and `source` only from its documents.

    candidates: what was generated, the chosen one first. A quote or a set text has none.
    """

    text: str
    answerable: bool | None = None
    answerable_prob: float | None = None
    source: dict[str, Any] | None = None  # the fields of a Passage, and the answer's spans
    related: tuple[dict[str, str], ...] = ()  # the nearest articles, when it was unsure
    pinned: bool = False  # the text is the owner's own
    hand_off: str | None = None  # why a person should take over: "refusal", "person" or "topic"
    evidence: tuple[Evidence, ...] = field(default=(), repr=False, compare=False)
    candidates: tuple[Candidate, ...] = field(default=(), repr=False, compare=False)

    @property
    def verdict(self) -> dict[str, Any]:
        """The fields that go out beside the text."""
        names = () if self.answerable is None else ("answerable", "answerable_prob", "source")
        fields = {name: getattr(self, name) for name in names}
        rarer = {"related": list(self.related), "pinned": self.pinned, "hand_off": self.hand_off}
        return fields | {name: value for name, value in rarer.items() if value}


class Replier(Protocol):
    """The one way to a reply. It keeps no conversation, and no call's settings outlast it."""

    def reply(self, requests: Sequence[Request], settings: Any = None) -> list[Reply]:
        """One batch, under `settings` or else its own."""


def spoken_lines(text: str) -> list[str]:
    """A turn for each line that says something. A silent text is still one turn."""
    return [line for line in text.splitlines() if line.strip() not in ("", _SILENCE)] or [""]
