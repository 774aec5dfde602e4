"""Where a client wants a reply to end: at a number of tokens, or before some words."""

from dataclasses import dataclass

from cdg_parlai.engine.text.vocabulary import Vocabulary


@dataclass(frozen=True)
class Ending:
    max_tokens: int | None = None
    stops: tuple[str, ...] = ()

    def before_a_stop(self, text: str) -> str:
        return text[
            : min((at for each in self.stops if (at := text.find(each)) >= 0), default=None)
        ]

    def settled(self, text: str) -> str:
        """Of a text that still grows, without an end that may yet become a stop."""
        text = self.before_a_stop(text)
        beginnings = (stop[:size] for stop in self.stops for size in range(1, len(stop)))
        held = max((len(each) for each in beginnings if text.endswith(each)), default=0)
        return text[: len(text) - held]

    def within_the_limit(self, text: str, vocabulary: Vocabulary) -> str:
        """For a text that was not generated, such as a quote."""
        if self.max_tokens is None or len(tokens := vocabulary.encode(text)) <= self.max_tokens:
            return text
        return vocabulary.decode(tokens[: self.max_tokens]).rstrip("\ufffd ")
