"""How far classifiers with no language model get on each kind of negatives.

Each is fitted on the training fold, and scored on the turns that `parlai eval_model` would take.

    python projects/fallback/shortcuts.py [-dt test] [-ne 1024] [--datapath DIR]
"""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
from parlai.core.opt import Opt
from parlai.core.params import ParlaiParser
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.feature_extraction.text import TfidfVectorizer

from cdg_parlai.tasks import cmu_dog
from cdg_parlai.tasks.examples import Example
from cdg_parlai.tasks.negatives import KINDS
from cdg_parlai.tasks.teachers import CmuDogUnanswerableTeacher

_WINDOWS = (1, 4, 1000)  # how many of the last turns are compared with the passage


def position(examples: Sequence[Example], passages: dict[str, tuple[int, int]]) -> np.ndarray:
    """The turn's number, and which film and section the passage is."""
    return np.array([(len(each.history), *passages[str(each.knowledge)]) for each in examples])


def overlap(examples: Sequence[Example], tfidf: TfidfVectorizer) -> np.ndarray:
    """For the last turns: the TF-IDF cosine, and the rarest word that the passage has and lacks."""
    rows = {text: row for row, text in enumerate({each.knowledge: None for each in examples})}
    passages = tfidf.transform(rows)[[rows[each.knowledge] for each in examples]]
    columns = []
    for count in _WINDOWS:
        turns = tfidf.transform(" ".join(each.history[-count:]) for each in examples)
        rarity = turns.sign().multiply(tfidf.idf_).tocsr()
        found = rarity.multiply(passages.sign())
        columns.append(np.asarray(passages.multiply(turns).sum(axis=1)))
        columns += [words.max(axis=1).toarray() for words in (found, rarity - found)]
    return np.hstack(columns)


def fitted(features: Callable[..., np.ndarray], train: Sequence[Example]) -> Callable[..., float]:
    """A function from examples to the accuracy on them."""

    def table(examples: Sequence[Example]) -> tuple[np.ndarray, list[bool]]:
        return features(examples), [bool(each.answerable) for each in examples]

    classifier = HistGradientBoostingClassifier(random_state=0).fit(*table(train))
    return lambda examples: classifier.score(*table(examples))


def main() -> None:
    parser = ParlaiParser(description=__doc__)
    parser.add_argument("-ne", "--num-examples", type=int, help="How many turns to score.")
    parser.set_defaults(task="cdg_parlai:cmu_dog_unanswerable", datatype="valid")
    opt = parser.parse_args()

    def load(fold: str, kind: str) -> list[Example]:
        return CmuDogUnanswerableTeacher(Opt(opt, datatype=fold, cdg_negatives=kind)).examples

    turns = cmu_dog.load(opt["datapath"], "paper")["train"]
    passages = {turn.passage: (int(turn.film), turn.section) for turn in turns}
    tfidf = TfidfVectorizer(stop_words="english", sublinear_tf=True).fit(passages)
    scored = {kind: load(opt["datatype"], kind)[: opt["num_examples"]] for kind in KINDS}
    print(f"| Classifier | Fitted on | {' | '.join(KINDS)} |\n" + "| --- " * 5 + "|")
    for kind in KINDS:
        train = load("train", kind)
        for features in (partial(position, passages=passages), partial(overlap, tfidf=tfidf)):
            accuracies = map(fitted(features, train), scored.values())
            cells = " | ".join(f"{100 * each:.1f}" for each in accuracies)
            print(f"| {features.func.__name__} | {kind} | {cells} |", flush=True)


if __name__ == "__main__":
    main()
