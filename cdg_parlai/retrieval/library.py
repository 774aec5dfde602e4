"""Passages, searched by their words and their meaning, and then reranked."""

from collections.abc import Callable, Sequence
from itertools import chain, zip_longest

import numpy as np

from cdg_parlai.core.evidence import Evidence, Passage
from cdg_parlai.core.queries import queries
from cdg_parlai.retrieval.search import WordSearch, best

Embed = Callable[[Sequence[str]], np.ndarray]  # to (texts, width), each of length 1
Rerank = Callable[[Sequence[tuple[str, str]]], np.ndarray]  # a logit for each query and passage

_WORDS_WEIGHT = 0.2  # of the best match by words, beside a cosine
_LOGIT_WEIGHT = 0.1
_RERANKED = 12


class Library:
    """Without `embed` it searches by words alone. vectors: gives the passages', if not `embed`."""

    def __init__(
        self,
        passages: Sequence[Passage],
        embed: Embed | None = None,
        rerank: Rerank | None = None,
        vectors: Embed | None = None,
    ) -> None:
        self.passages, self._embed, self._rerank = _without_copies(passages), embed, rerank
        self._texts = [passage.knowledge for passage in self.passages]
        self.words = WordSearch(self._texts)
        self._vectors = (vectors or embed)(self._texts) if embed else np.empty(0)

    def __len__(self) -> int:
        return len(self.passages)

    def retrieve(self, histories: Sequence[Sequence[str]], count: int) -> list[list[Evidence]]:
        """The likeliest passages for each last turn, the best first. A lone one always is."""
        asked = list(map(queries, histories))
        texts = list(dict.fromkeys(chain(*asked)))
        vectors = dict(zip(texts, self._embed(texts), strict=True)) if self._embed and texts else {}
        return [self._find(own, vectors, count) for own in asked]

    def _find(self, asked: list[str], vectors: dict[str, np.ndarray], count: int) -> list[Evidence]:
        """Each way of taking the turn has a ranking of its own, and they give passages in turn."""
        each = max(count, _RERANKED // len(asked)) if self._rerank else count
        rankings = [self._ranked(query, vectors.get(query), each) for query in asked]
        found: dict[int, float] = {}
        for at, score in filter(None, chain(*zip_longest(*rankings))):
            found.setdefault(at, score)
        found = found or ({0: 0.0} if len(self) == 1 else {})
        return [Evidence(self.passages[at], score) for at, score in found.items()][:count]

    def _ranked(self, query: str, vector: np.ndarray | None, count: int) -> list[tuple[int, float]]:
        words = self.words.scores(query)
        scores = _WORDS_WEIGHT * words / (words.max() or 1)
        if vector is not None:
            scores = scores + self._vectors @ vector
        places = best(scores if vector is None else scores + 1, count)  # a cosine may be negative
        scores = scores[places]
        if self._rerank and places:
            scores = scores + _LOGIT_WEIGHT * self._rerank(
                [(query, self._texts[at]) for at in places]
            )
        return sorted(zip(places, scores.tolist(), strict=True), key=lambda pair: -pair[1])


def _without_copies(passages: Sequence[Passage]) -> list[Passage]:
    """Copies would crowd the rest out, and would make their words seem common."""
    first: dict[str, Passage] = {}
    for passage in passages:
        first.setdefault(passage.knowledge.casefold(), passage)
    return list(first.values())
