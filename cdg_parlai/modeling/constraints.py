"""What a reply may not say next."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

import torch
from torch import Tensor

from cdg_parlai.modeling.vocabulary import Vocabulary


class Phrases:
    """Token sequences that must not be completed."""

    def __init__(self, phrases: Iterable[Sequence[int]] = ()) -> None:
        self._endings: dict[tuple[int, ...], list[int]] = defaultdict(list)
        for phrase in filter(None, phrases):
            self._endings[tuple(phrase[:-1])].append(phrase[-1])
        self._lengths = {len(beginning) for beginning in self._endings}

    @classmethod
    def ngrams(cls, tokens: Sequence[int], size: int) -> "Phrases":
        starts = range(len(tokens) - size + 1) if size > 0 else []
        return cls(tokens[start : start + size] for start in starts)

    def completions(self, reply: Sequence[int]) -> list[int]:
        tails = [tuple(reply[len(reply) - n :]) for n in self._lengths if n <= len(reply)]
        return [token for tail in tails for token in self._endings.get(tail, ())]


@dataclass(frozen=True)
class Constraints:
    """contexts: for each prompt, the phrases of its history that a reply may not repeat."""

    vocabulary: Vocabulary
    min_length: int = 1
    no_repeat_ngram: int = 0
    blocked: Phrases = field(default_factory=Phrases)
    contexts: Sequence[Phrases] = ()

    def apply(self, log_probs: Tensor, prompt: int, reply: Sequence[int]) -> None:
        """Rule tokens out of one row's `log_probs`, (vocabulary,), in place."""
        vocabulary = self.vocabulary
        phrases = [self.blocked, Phrases.ngrams(reply, self.no_repeat_ngram)]
        phrases += self.contexts[prompt : prompt + 1]
        banned = [t for each in phrases for t in each.completions(reply) if t != vocabulary.end]
        banned += vocabulary.unspeakable
        if not reply:
            banned += vocabulary.blank
        if len(reply) < max(1, self.min_length):
            banned.append(vocabulary.end)
        log_probs[banned] = -torch.inf
        log_probs[len(vocabulary) :] = -torch.inf  # some heads are padded past the vocabulary
