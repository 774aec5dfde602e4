"""A turn to answer, and a system's reply to it."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from parlai.core.message import Message

from cdg_parlai.core.attributes import Attributes, Value, normalise
from cdg_parlai.core.exchange import Request, spoken_lines


@dataclass(frozen=True)
class Question:
    history: tuple[str, ...]
    combination: tuple[tuple[str, Value], ...] = ()
    references: tuple[str, ...] = ()
    knowledge: str | None = None
    answerable: bool | None = None
    # Reports are signed with a question's `repr`, and most have none of these.
    expected_fact: tuple[str, ...] = field(default=(), repr=False)
    expected_file: tuple[str, ...] = field(default=(), repr=False)

    @classmethod
    def of(cls, turn: Message, labels: Sequence[str] | None) -> "Question":
        return cls(
            tuple((turn.get("text") or "").split("\n")),
            tuple(normalise(turn.get("attributes") or {}).items()),
            tuple(labels or ()),
            turn.get("knowledge"),
            turn.get("answerable"),
            tuple(turn.get("expected_fact") or ()),
            tuple(turn.get("expected_file") or ()),
        )

    def request(self, seed: int | None = None) -> Request:
        """What a system may see of it."""
        turns = tuple(spoken_lines("\n".join(self.history)))
        return Request(turns, self.attributes, self.knowledge, seed=seed)

    @property
    def attributes(self) -> Attributes:
        return dict(self.combination)

    @property
    def discrete(self) -> dict[str, str]:
        return {name: value for name, value in self.combination if isinstance(value, str)}

    @property
    def free_text(self) -> dict[str, tuple[str, ...]]:
        return {name: value for name, value in self.combination if isinstance(value, tuple)}


@dataclass(frozen=True)
class Reply:
    question: Question
    text: str
    answerable: bool | None = None
    answerable_prob: float | None = None
    file: str | None = None  # that it cites
