"""Scores against what the task holds: its gold replies and its gold verdicts."""

from collections.abc import Sequence
from functools import cached_property

import nltk
import parlai
from parlai.core.metrics import BleuMetric, F1Metric

from cdg_parlai.core.errors import CdgError
from cdg_parlai.core.ignorance import sounds_like_fallback
from cdg_parlai.evaluation.measure import Measure, Score
from cdg_parlai.evaluation.replies import Question, Reply

_ORDERS = (1, 2, 3, 4)


class Overlap(Measure):
    """ParlAI's F1 and BLEU."""

    @cached_property
    def signature(self) -> str:
        return f"parlai:{parlai.__version__}"

    def names(self, question: Question) -> list[str]:
        return ["f1", *(f"bleu-{n}" for n in _ORDERS)] if question.references else []

    def compute(self, replies: Sequence[Reply]) -> list[list[Score]]:
        return [_overlap(reply.text, list(reply.question.references)) for reply in replies]


def _overlap(text: str, references: list[str]) -> list[Score]:
    bleu = [BleuMetric.compute(text, references, n) for n in _ORDERS]
    return [Score(metric.value()) for metric in [F1Metric.compute(text, references), *bleu]]


class Meteor(Measure):
    @cached_property
    def signature(self) -> str:
        try:
            return f"wordnet:{nltk.corpus.wordnet.get_version()}"
        except LookupError as error:
            raise CdgError(
                "METEOR needs WordNet; run: python -m nltk.downloader wordnet"
            ) from error

    def names(self, question: Question) -> list[str]:
        return ["meteor"] if question.references and self.signature else []

    def compute(self, replies: Sequence[Reply]) -> list[list[Score]]:
        words = nltk.wordpunct_tokenize
        return [
            [Score(nltk.translate.meteor(map(words, each.question.references), words(each.text)))]
            for each in replies
        ]


class Verdicts(Measure):
    """A system that gives no verdict has answered. Its words may refuse whatever the verdict."""

    EMPTY_IS_A_MISS = False  # --verdict-only replies are empty

    @cached_property
    def signature(self) -> str:
        return "verdict"

    def names(self, question: Question) -> list[str]:
        return [] if question.answerable is None else ["verdict_acc", "refusal"]

    def compute(self, replies: Sequence[Reply]) -> list[list[Score]]:
        return [self._scores(reply) for reply in replies]

    def _scores(self, reply: Reply) -> list[Score]:
        is_right = reply.question.answerable == (reply.answerable is not False)
        return [Score(float(is_right)), Score(float(sounds_like_fallback(reply.text)))]
