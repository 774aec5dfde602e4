"""Whether a turn asks for a person, reports serious trouble, or is an everyday one.

A logistic regression on the search's own vectors, fitted when first needed to model-written turns.
"""

from collections.abc import Callable
from functools import lru_cache
from pathlib import Path

import numpy as np

from cdg_parlai.retrieval.library import Embed

_LOOSENESS = 10  # the inverse of the penalty on its weights


def probabilities(kind: str, vectors: np.ndarray, embed: Embed) -> np.ndarray:
    """kind: "person" or "trouble". vectors: the texts', by `embed`."""
    kinds, predict = _fitted(embed)
    return predict(vectors)[:, kinds.index(kind)]


@lru_cache(maxsize=2)
def _fitted(embed: Embed) -> tuple[list[str], Callable[[np.ndarray], np.ndarray]]:
    from sklearn.linear_model import LogisticRegression  # slow to import

    lines = Path(__file__).with_suffix(".tsv").read_text(encoding="utf-8").splitlines()
    kinds, turns = zip(*(line.split("\t") for line in lines), strict=True)
    model = LogisticRegression(C=_LOOSENESS, max_iter=500).fit(embed(turns), kinds)
    return list(model.classes_), model.predict_proba
