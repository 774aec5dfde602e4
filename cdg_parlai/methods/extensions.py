"""What a method of one's own may add to a prompted model: a loss, a decoding rule, a reranker."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

from torch import Tensor, nn

from cdg_parlai.core.attributes import Attributes
from cdg_parlai.core.exchange import Candidate, Request


@dataclass(frozen=True)
class ScoredReply:
    """A training reply as the model has just read it. Gradients flow through every tensor."""

    attributes: Attributes
    tokens: Sequence[int]
    log_probs: Tensor  # (tokens,)
    hidden: Tensor  # (tokens, hidden): the last layer's states that predict them
    rival_log_probs: Tensor  # (rivals, tokens): under combinations that differ in one attribute


class Loss(nn.Module, ABC):
    """A term whose mean over the batch is added to the loss. Its weights are trained and saved."""

    RIVALS: ClassVar[int] = 0  # how many to draw for each reply, at most

    @abstractmethod
    def forward(self, reply: ScoredReply) -> Tensor:
        """One number."""


class DecodingRule(ABC):
    """Changes the scores of a reply's next token, before the block lists and the search."""

    @abstractmethod
    def __call__(self, request: Request, written: Tensor, logits: Tensor) -> Tensor:
        """written: (beams, tokens so far). logits, and the result: (beams, vocabulary)."""


class Reranker(ABC):
    """Chooses among a turn's candidates."""

    @abstractmethod
    def __call__(self, request: Request, candidate: Candidate) -> float:
        """The highest is sent."""
