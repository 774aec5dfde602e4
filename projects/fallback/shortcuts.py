"""How far classifiers with no language model get on each kind of negatives.

Each is fitted on the training fold, and scored on the turns that `parlai eval_model` would take.

    python projects/fallback/shortcuts.py [-dt test] [-ne 1024] [--datapath DIR]
"""

from collections.abc import Sequence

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
    """TF-IDF cosines between the passage and the last turns."""
    rows = {text: row for row, text in enumerate({each.knowledge: None for each in examples})}
    passages = tfidf.transform(rows)[[rows[each.knowledge] for each in examples]]
    windows = (tfidf.transform(" ".join(each.history[-n:]) for each in examples) for n in _WINDOWS)
    return np.hstack([np.asarray(passages.multiply(turns).sum(axis=1)) for turns in windows])


def accuracy(features: Sequence[np.ndarray], folds: Sequence[Sequence[Example]]) -> float:
    train, scored = ([example.answerable for example in fold] for fold in folds)
    classifier = HistGradientBoostingClassifier(random_state=0).fit(features[0], train)
    return 100 * classifier.score(features[1], scored)


def main() -> None:
    parser = ParlaiParser(description=__doc__)
    parser.add_argument("-ne", "--num-examples", type=int, help="How many turns to score.")
    parser.set_defaults(task="cdg_parlai:cmu_dog_unanswerable", datatype="valid")
    opt = parser.parse_args()
    turns = cmu_dog.load(opt["datapath"], "paper")["train"]
    passages = {turn.passage: (int(turn.film), turn.section) for turn in turns}
    tfidf = TfidfVectorizer(stop_words="english", sublinear_tf=True).fit(passages)
    print(
        "| Negatives | Answerable | Turn number and passage | Word overlap |\n" + "| --- " * 4 + "|"
    )
    for kind in KINDS:
        train, scored = (
            CmuDogUnanswerableTeacher(Opt(opt, datatype=fold, cdg_negatives=kind)).examples
            for fold in ("train", opt["datatype"])
        )
        folds = [train, scored[: opt["num_examples"]]]
        share = 100 * np.mean([bool(example.answerable) for example in folds[1]])
        by_position = accuracy([position(fold, passages) for fold in folds], folds)
        by_overlap = accuracy([overlap(fold, tfidf) for fold in folds], folds)
        print(f"| `{kind}` | {share:.1f} | {by_position:.1f} | {by_overlap:.1f} |", flush=True)


if __name__ == "__main__":
    main()
