"""Guards: signs that a system earns its control scores without holding a conversation."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property

from cdg_parlai.core.content_words import is_content_word
from cdg_parlai.core.small_talk import is_small_talk
from cdg_parlai.evaluation.measure import Measure, Score
from cdg_parlai.evaluation.replies import Question, Reply

# A guard's least and greatest value, and what passing them means.
LIMITS = {
    "different": (0.8, 1.0, "repeats its replies"),
    "commonest_opening": (0.0, 0.3, "repeats one opening"),
    "echo": (0.0, 0.1, "says the attribute's own word"),
    "names_feeling": (0.0, 0.1, "only names the feeling"),
    "stock": (0.0, 0.3, "gives stock replies"),
    "copy": (0.0, 0.1, "copies the attribute's sentences"),
    "empty": (0.0, 0.0, "gives empty replies"),
    "context_fit": (0.65, 1.0, "fits another context about as well"),
}
_OPENING_WORDS, _SHORT_WORDS = 2, 3
_FEELINGS = re.compile(
    r"ang(er|ry)|mad|furious|annoy\w*|disgust\w*|gross|fear\w*|afraid|scar(ed|y)|frighten\w*|"
    r"terrif(ied|ying)|worried|nervous|happ(y|iness)|glad|pleased|delighted|excited|sad\w{0,4}|"
    r"unhappy|upset|depressed|surpris\w+|shocked|amazed"
)
_FILLERS = {"feeling", "feels", "makes", "totally", "absolutely", "little", "bit", "youre"}


def failed_guards(values: Mapping[str, float]) -> Iterator[tuple[str, str]]:
    for name, (least, most, meaning) in LIMITS.items():
        if not least <= values.get(name, least) <= most:
            yield name, meaning


def variety(replies: Sequence[Reply]) -> tuple[dict[str, float], str]:
    """The guards that are not averages, and the commonest opening."""
    texts = [_words(reply.text) for reply in replies]
    opening, count = Counter(words[:_OPENING_WORDS] for words in texts).most_common(1)[0]
    shares = {"different": len(set(texts)) / len(texts), "commonest_opening": count / len(texts)}
    return shares, " ".join(opening)


class Parroting(Measure):
    """Whether a reply says next to nothing, or only gives its attributes back."""

    EMPTY_IS_A_MISS = False

    @cached_property
    def signature(self) -> str:
        return "words"

    def names(self, question: Question) -> list[str]:
        names = ["empty", "echo"] if question.discrete else ["empty"]
        names += ["copy"] * bool(question.free_text) + ["short", "stock"] * bool(
            question.combination
        )
        return names + ["names_feeling"] * ("emotion" in question.discrete)

    def compute(self, replies: Sequence[Reply]) -> list[list[Score]]:
        return [self._scores(reply) for reply in replies]

    def _scores(self, reply: Reply) -> list[Score]:
        question, said = reply.question, _spaced(reply.text)
        sentences = [sentence for value in question.free_text.values() for sentence in value]
        words = _words(reply.text)
        others = [word for word in words if not _FEELINGS.fullmatch(word)]
        says_more = any(is_content_word(word) and word not in _FILLERS for word in others)
        found = {
            "short": len(words) <= _SHORT_WORDS,
            "stock": len(words) <= _SHORT_WORDS or is_small_talk(reply.text),
            "names_feeling": len(others) < len(words) and not says_more,
            "empty": not reply.text.strip(),
            "echo": any(_spaced(value) in said for value in question.discrete.values()),
            "copy": any(_spaced(sentence) in said for sentence in sentences),
        }
        return [Score(float(found[name])) for name in self.names(question)]


def _words(text: str) -> tuple[str, ...]:
    return tuple(re.findall(r"\w+", re.sub("['’]", "", text.lower())))


def _spaced(text: str) -> str:
    return f" {' '.join(_words(text))} "
