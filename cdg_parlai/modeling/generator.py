"""What a generator agent needs of its model."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from torch import Tensor

from cdg_parlai.attributes import Attributes
from cdg_parlai.modeling.adapter import Adapter
from cdg_parlai.modeling.backbone import Backbone
from cdg_parlai.modeling.likelihood import SpanScore
from cdg_parlai.modeling.tuned import Tuned


@dataclass(frozen=True)
class Turn:
    """A tokenized turn. A whole reply ends with the end token.

    Its `repr` seeds training's draws, so a change to that would derail every stored run.
    """

    history: Sequence[int]
    reply: Sequence[int] = ()
    attributes: Attributes = field(default_factory=dict)
    pseudo: Sequence[Attributes] = ()
    rival: Attributes = field(default_factory=dict, repr=False)
    knowledge: tuple[int, ...] = ()
    answerable: bool = True  # the gold label, for scoring the reply and never for writing one
    is_small_talk: bool = False


@dataclass(frozen=True)
class Pass:
    """What one forward pass found for some consecutive turns of a batch."""

    loss: Tensor  # their share of the batch's loss
    replies: list[SpanScore]  # may be empty in training
    metrics: dict[str, list[float | None]]


class Generator(Tuned, ABC):
    backbone: Backbone
    adapter: Adapter | None

    @abstractmethod
    def passes(self, turns: Sequence[Turn], max_tokens: int) -> Iterator[Pass]:
        """Score a batch about `max_tokens` at a time, so that its size does not set the memory."""


def pack(sizes: Sequence[int], max_size: int) -> Iterator[slice]:
    """Cut items into runs of at most `max_size` in all. A larger item stands alone."""
    start = total = 0
    for index, size in enumerate(sizes):
        if total + size > max_size and index > start:
            yield slice(start, index)
            start, total = index, 0
        total += size
    yield slice(start, len(sizes))
