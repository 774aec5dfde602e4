"""A way to score replies one by one. `eval_model` and the report average the same scores."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import cached_property
from typing import ClassVar, NamedTuple

from parlai.core.opt import Opt
from tqdm import tqdm

from cdg_parlai.evaluation.replies import Question, Reply

EMPTY = "(empty)"
_CHUNK = 256  # replies between progress updates; a model batches them by length


class Score(NamedTuple):
    value: float
    group: str = ""  # a macro average weighs the groups equally
    seen_as: str = ""  # the value that a judge took the reply to have


Scores = dict[str, Score]


class Measure(ABC):
    """Loads nothing until a reply needs it, and scores each reply once."""

    EMPTY_IS_A_MISS: ClassVar[bool] = True

    def __init__(self, opt: Opt) -> None:
        self.opt = opt
        self._known: dict[Reply, Scores] = {}

    @cached_property
    @abstractmethod
    def signature(self) -> str:
        """What its scores depend on, beside the replies."""

    @abstractmethod
    def names(self, question: Question) -> list[str]:
        """The scores that a reply to `question` gets."""

    @abstractmethod
    def compute(self, replies: Sequence[Reply]) -> list[list[Score]]:
        """Each reply's scores, in the order of `names`."""

    def __call__(self, replies: Sequence[Reply]) -> list[Scores]:
        unknown = (reply for reply in dict.fromkeys(replies) if reply not in self._known)
        new = [reply for reply in unknown if self.names(reply.question)]
        with tqdm(desc=type(self).__name__, total=len(new), unit="reply", delay=5) as progress:
            for start in range(0, len(new), _CHUNK):
                chunk = new[start : start + _CHUNK]
                for reply, scores in zip(chunk, self.compute(chunk), strict=True):
                    if self.EMPTY_IS_A_MISS and not reply.text.strip():
                        scores = [score._replace(value=0.0, seen_as=EMPTY) for score in scores]
                    self._known[reply] = dict(zip(self.names(reply.question), scores, strict=True))
                progress.update(len(chunk))
        return [self._known.get(reply, {}) for reply in replies]
