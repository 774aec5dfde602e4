"""What every method that judges a reply's attributes has in common."""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import torch
from torch import Tensor

from cdg_parlai.core.attributes import Attributes, Value
from cdg_parlai.core.settings import check_range
from cdg_parlai.engine.text.reading import Reading
from cdg_parlai.engine.text.vocabulary import MAX_CHARACTERS_PER_TOKEN
from cdg_parlai.methods.method import Method, Model

ENCODER_TOKENS = 512

Learn = Callable[[Tensor], None]  # takes a part of the batch's loss


@dataclass(frozen=True)
class Case:
    reply: Sequence[int]
    attributes: Attributes
    is_gold: bool  # a task's label, whose attributes are the truth and not a question


class Trial(NamedTuple):
    """How the judge did on a gold case, asked about one value."""

    name: str
    value: Value
    is_true: bool
    score: float
    loss: float


@dataclass
class Judgement:
    fields: dict[str, Any]  # "scores" holds a probability for each attribute asked about
    trials: list[Trial] = field(default_factory=list)


class Judge(Model):
    """It reads the reply alone, and never a history."""

    reading: Reading

    @abstractmethod
    def judge(self, cases: Sequence[Case], max_tokens: int, learn: Learn | None) -> list[Judgement]:
        """About `max_tokens` at a time. In training, `learn` gets the loss of each pass."""

    @abstractmethod
    def describe(self, fields: dict[str, Any]) -> str:
        """The fields in words, for a chat."""

    def reply_tokens(self, text: str) -> list[int]:
        return self.reading.encode(text[: self.reading.max_tokens * MAX_CHARACTERS_PER_TOKEN])

    @torch.no_grad()
    def assess(
        self, replies: Sequence[tuple[str, Attributes]], max_tokens: int = Method.tokens_per_pass
    ) -> list[dict[str, Any]]:
        """The fields for each text, and the attributes to ask about."""
        resolve = self.schema.resolve
        cases = [Case(self.reply_tokens(text), resolve(asked), False) for text, asked in replies]
        return [each.fields for each in self.judge(cases, max_tokens, None)]


@dataclass(frozen=True)
class JudgeMethod(Method):
    NEEDS = "attributes"

    label_truncate: int = 96

    def __post_init__(self) -> None:
        super().__post_init__()
        check_range("label_truncate", self.label_truncate, 4)  # the frame takes some

    def reply_room(self, model: Judge) -> int:
        return ENCODER_TOKENS

    def finish(self, model: Judge, is_training: bool) -> None:
        model.reading.cut_at(self.label_truncate)
