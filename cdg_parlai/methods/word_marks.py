"""Marks on the history's content words, saying whether the passage has them.

A small backbone is slow to learn from verdicts alone that it should look words up.
"""

import re
from bisect import bisect_right
from collections.abc import Sequence
from itertools import accumulate

import torch
from torch import Tensor, nn

from cdg_parlai.core.content_words import is_content_word
from cdg_parlai.engine.backbones.backbone import Backbone
from cdg_parlai.engine.text.vocabulary import Vocabulary

UNMARKED, FOUND, MISSING = range(3)
_WORD = re.compile(r"(\w{2,})(?:['’]\w+)?")
_STEM_LETTERS = 5  # so that "directed" finds "director"
_FIRST_SIZE = 0.5  # of a word's embedding: plain to see, and the word still readable


class WordMarks(nn.Module):
    def __init__(self, backbone: Backbone, vocabulary: Vocabulary) -> None:
        super().__init__()
        self.vocabulary = vocabulary
        spread = backbone.embed(vocabulary.encode(" found or missing")).std().detach()
        self.vectors = nn.Parameter(torch.randn(2, backbone.width) * spread * _FIRST_SIZE)

    def forward(self, history: Sequence[int], passage: Sequence[int]) -> Tensor:
        """What to add to the history's embeddings: (tokens, width)."""
        return nn.functional.pad(self.vectors, (0, 0, 1, 0))[self.kinds(history, passage)]

    def kinds(self, history: Sequence[int], passage: Sequence[int]) -> list[int]:
        stems = set(map(_stem, _WORD.finditer("".join(self.vocabulary.pieces(passage)))))
        pieces = self.vocabulary.pieces(history)
        ends = list(accumulate(map(len, pieces)))
        kinds = [UNMARKED] * len(history)
        for word in _WORD.finditer("".join(pieces)):
            if is_content_word(word[0]):
                for letter in range(*word.span(1)):
                    kinds[bisect_right(ends, letter)] = FOUND if _stem(word) in stems else MISSING
        return kinds


def _stem(word: re.Match[str]) -> str:
    return word[1].lower().removesuffix("s")[:_STEM_LETTERS]
