"""Guards: signs that a system earns its control scores without holding a conversation."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property

from cdg_parlai.evaluation.measure import Measure, Score
from cdg_parlai.evaluation.replies import Question, Reply

# A guard's least and greatest value, and what passing them means.
_LIMITS = {
    "different": (0.8, 1.0, "repeats its replies"),
    "commonest_opening": (0.0, 0.3, "repeats one opening"),
    "echo": (0.0, 0.1, "says the attribute's own word"),
    "copy": (0.0, 0.1, "copies the attribute's sentences"),
    "empty": (0.0, 0.0, "gives empty replies"),
    "context_fit": (0.65, 1.0, "fits another context about as well"),
}
_OPENING_WORDS = 2


def failed_guards(values: Mapping[str, float]) -> Iterator[tuple[str, str]]:
    for name, (least, most, meaning) in _LIMITS.items():
        if not least <= values.get(name, least) <= most:
            yield name, meaning


def variety(replies: Sequence[Reply]) -> tuple[dict[str, float], str]:
    """The guards that are not averages, and the commonest opening."""
    texts = [_words(reply.text) for reply in replies]
    opening, count = Counter(words[:_OPENING_WORDS] for words in texts).most_common(1)[0]
    shares = {"different": len(set(texts)) / len(texts), "commonest_opening": count / len(texts)}
    return shares, " ".join(opening)


class Parroting(Measure):
    """Whether a reply is empty, says a discrete value, or holds a sentence of free text."""

    EMPTY_IS_A_MISS = False

    @cached_property
    def signature(self) -> str:
        return "words"

    def names(self, question: Question) -> list[str]:
        return ["empty"] + ["echo"] * bool(question.discrete) + ["copy"] * bool(question.free_text)

    def compute(self, replies: Sequence[Reply]) -> list[list[Score]]:
        return [self._scores(reply) for reply in replies]

    def _scores(self, reply: Reply) -> list[Score]:
        question, said = reply.question, _spaced(reply.text)
        sentences = [sentence for value in question.free_text.values() for sentence in value]
        found = {
            "empty": not reply.text.strip(),
            "echo": any(_spaced(value) in said for value in question.discrete.values()),
            "copy": any(_spaced(sentence) in said for sentence in sentences),
        }
        return [Score(float(found[name])) for name in self.names(question)]


def _words(text: str) -> tuple[str, ...]:
    return tuple(re.findall(r"\w+", re.sub("['’]", "", text.lower())))


def _spaced(text: str) -> str:
    return f" {' '.join(_words(text))} "
