"""How alike short texts are: by meaning, or without an embedding model by their words."""

import zlib
from collections.abc import Sequence

import numpy as np

from cdg_parlai.retrieval.library import Embed
from cdg_parlai.retrieval.search import terms

_WIDTH = 1024


def by_words(texts: Sequence[str]) -> np.ndarray:
    """Vectors whose cosine is the share of words in common."""
    vectors = np.zeros((len(texts), _WIDTH), np.float32)
    for row, text in zip(vectors, texts, strict=True):
        row[[zlib.crc32(term.encode()) % _WIDTH for term in terms(text) or [text.casefold()]]] = 1
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


class Remembered:
    """Embeds a list that changes little from call to call. It keeps only the last list."""

    def __init__(self, embed: Embed) -> None:
        self._embed = embed
        self._known: dict[str, np.ndarray] = {}

    def __call__(self, texts: Sequence[str]) -> np.ndarray:
        known = self._known
        if new := [text for text in dict.fromkeys(texts) if text not in known]:
            known = known | dict(zip(new, self._embed(new), strict=True))
        self._known = {text: known[text] for text in texts}
        return np.array([known[text] for text in texts])


def groups(vectors: np.ndarray, least: float) -> list[list[int]]:
    """Each row joins the group whose first row is nearest, if that is near enough."""
    found: list[list[int]] = []
    leaders = np.empty_like(vectors)
    for at, vector in enumerate(vectors):
        cosines = leaders[: len(found)] @ vector
        if found and cosines.max() >= least:
            found[cosines.argmax()].append(at)
        else:
            leaders[len(found)] = vector
            found.append([at])
    return found
