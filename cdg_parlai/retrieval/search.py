"""BM25 search for the passages that a chat's last turn is about."""

import re
from collections.abc import Sequence
from functools import lru_cache

import bm25s
import numpy as np
from bm25s.stopwords import STOPWORDS_EN_PLUS
from nltk.stem.snowball import EnglishStemmer

# Of the last turn, the reply before it and the turn before that. A follow-up has few words of
# its own, so the earlier ones decide; a new question outweighs them.
_TURN_WEIGHTS = (1.0, 0.1, 0.2)
_QUERY_CHARACTERS = 2000
_STOP_WORDS = {*STOPWORDS_EN_PLUS, "could", "many", "much", "one", "please", "tell", "would"}
_stem = lru_cache(maxsize=100_000)(EnglishStemmer().stem)


class Search:
    def __init__(self, texts: Sequence[str]) -> None:
        self._count, self._index = len(texts), bm25s.BM25()
        # The library needs a term in the corpus, and no query has this one.
        self._index.index([_terms(text) or ["-"] for text in texts], show_progress=False)

    def scores(self, history: Sequence[str]) -> np.ndarray:
        total = np.zeros(self._count)
        for turn, weight in zip(reversed(history), _TURN_WEIGHTS, strict=False):
            if terms := _terms(turn[-_QUERY_CHARACTERS:]):
                total += weight * self._index.get_scores(terms)
        return total

    def best(self, history: Sequence[str], count: int) -> dict[int, float]:
        """Up to `count` texts that share a word with the chat and their scores, the best first."""
        scores = self.scores(history)
        top = np.argpartition(-scores, min(count, self._count) - 1)[:count]
        ranked = sorted(top[scores[top] > 0].tolist(), key=lambda index: (-scores[index], index))
        return {index: float(scores[index]) for index in ranked}


def _terms(text: str) -> list[str]:
    return [_stem(word) for word in re.findall(r"\w+", text.lower()) if word not in _STOP_WORDS]
