"""BM25 search for the texts that share a query's words."""

import re
import unicodedata
from collections.abc import Sequence
from functools import lru_cache

import bm25s
import numpy as np
from bm25s.stopwords import STOPWORDS_EN_PLUS
from nltk.stem.snowball import EnglishStemmer

_STOP_WORDS = {*STOPWORDS_EN_PLUS, "could", "many", "much", "one", "please", "tell", "would"}
_COMPOUND = re.compile(r"\w+(?:[-\u2010-\u2013]\w+)*")
_PART = re.compile(r"\d+|[^\W\d]+")
_stem = lru_cache(maxsize=100_000)(EnglishStemmer().stem)


class WordSearch:
    def __init__(self, texts: Sequence[str]) -> None:
        self._count, self._index = len(texts), bm25s.BM25()
        # The library needs a term in the corpus, and no query has this one.
        self._index.index([terms(text) or ["-"] for text in texts], show_progress=False)

    def scores(self, query: str) -> np.ndarray:
        """0 for a text that shares no word with it."""
        own = terms(query)
        return self._index.get_scores(own) if own else np.zeros(self._count)


def terms(text: str) -> list[str]:
    """A word such as "Wi-Fi" or "E21" counts both whole and in its parts."""
    words: list[str] = []
    for compound in _COMPOUND.findall(without_accents(text.casefold())):
        parts = _PART.findall(compound)
        words += [*parts, "".join(parts)] if len(parts) > 1 else parts
    return [_stem(word) for word in words if word not in _STOP_WORDS]


def respelt(turn: str, passage: str) -> str:
    """`turn`, with the passage's accents and hyphens in the words that they share."""

    def plain(word: str) -> str:
        return "".join(_PART.findall(without_accents(word.casefold())))

    written = {plain(word): word for word in _COMPOUND.findall(passage)}

    def as_written(word: re.Match[str]) -> str:
        own = written.get(plain(word[0]), word[0])
        return word[0] if own.casefold() == word[0].casefold() else own

    return _COMPOUND.sub(as_written, turn)


def without_accents(text: str) -> str:
    return re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFKD", text))


def best(scores: np.ndarray, count: int) -> list[int]:
    """Where the `count` highest positive scores are. Stored runs rely on how it breaks ties."""
    top = np.argpartition(-scores, min(count, len(scores)) - 1)[:count]
    return sorted(top[scores[top] > 0].tolist(), key=lambda at: (-scores[at], at))
