"""The fallback metrics against scikit-learn's and ParlAI's, and calibration."""

import shutil
from pathlib import Path
from random import Random

import numpy as np
import pytest
from parlai.core.metrics import BleuMetric, InterDistinctMetric, Metrics
from parlai.scripts.eval_model import EvalModel
from sklearn import metrics as sklearn
from sklearn.calibration import calibration_curve

from cdg_parlai import CdgError, cli
from cdg_parlai.evaluation.answerability import answerability_metrics
from cdg_parlai.evaluation.calibrate import Calibrate
from cdg_parlai.evaluation.corpus_metric import CorpusMetric
from cdg_parlai.evaluation.distinct import distinct, distinct_interval
from cdg_parlai.evaluation.thresholds import choose, operating_points


def test_each_metric_equals_scikit_learn_s_or_parlai_s():
    random, label = Random(0), ["she sails home at last"]
    gold = [random.random() < 0.6 for _ in range(200)]
    probabilities = [random.betavariate(2 + each, 2) for each in gold]
    verdicts = [each > 0.5 for each in probabilities]
    words = ["she", "sails", "home", "at", "last", "No idea."]
    texts = [" ".join(random.choices(words, k=random.randrange(9))) for _ in gold]
    metrics = Metrics()
    for truth, probability, verdict, text in zip(gold, probabilities, verdicts, texts, strict=True):
        reply = {"text": text, "answerable": verdict, "answerable_prob": probability}
        for name, metric in answerability_metrics(truth, label, reply):
            metrics.add(name, metric)

    frequency, confidence = calibration_curve(gold, probabilities, n_bins=10)
    sizes = np.histogram(probabilities, bins=10, range=(0, 1))[0]
    expected = {
        "verdict_acc": sklearn.accuracy_score(gold, verdicts),
        "auroc": sklearn.roc_auc_score(gold, probabilities),
        "ece": np.average(abs(frequency - confidence), weights=sizes[sizes > 0]),
    }
    confusion = sklearn.confusion_matrix(gold, verdicts)
    for side, sign in [(True, "+"), (False, "-")]:
        own = [text for text, truth in zip(texts, gold, strict=True) if truth == side]
        expected[f"fr{sign}_verdict"] = confusion[int(side), 0]
        expected[f"fr{sign}_keyword"] = sum("No idea" in text for text in own)
        for name in ("precision", "recall", "f1"):
            expected[name + sign] = getattr(sklearn, f"{name}_score")(
                gold, verdicts, pos_label=side
            )
    answers = [text for text, truth in zip(texts, gold, strict=True) if truth]
    for n in range(1, 7):
        counts = sum((InterDistinctMetric.compute(text, n) for text in answers), None)
        expected[f"distinct-{n}+"] = counts.value()
    for n in range(1, 5):
        expected[f"bleu-{n}+"] = sum(
            (BleuMetric.compute(t, label, n) for t in answers), None
        ).value()
    assert {name: each.value() for name, each in metrics.report().items()} == pytest.approx(
        expected
    )


@pytest.mark.parametrize("n", [1, 2, 3])
def test_distinct_s_interval_equals_a_plain_jackknife(n):
    random = Random(n)
    replies = [random.choices(range(400 // n**4), k=random.randrange(9)) for _ in range(40)]
    without = np.array([distinct(n, replies[:at] + replies[at + 1 :]) for at in range(40)])
    margin = 1.96 * (39 / 40 * ((without - without.mean()) ** 2).sum()) ** 0.5
    value = distinct(n, replies)
    assert distinct_interval(n, replies) == pytest.approx([value - margin, value + margin])


def test_adding_to_a_corpus_metric_leaves_it_as_it_was():
    one, two, four = (CorpusMetric(sum, [number]) for number in (1, 2, 4))
    sums = [one + two, one + four, one + one, one + two + four, one]
    assert [each.value() for each in sums] == [3, 5, 2, 7, 1]


def test_any_agent_gets_the_metrics_that_its_replies_allow(film_task):
    report = EvalModel.main(model="repeat_label", cdg_negatives="matched", **film_task)
    assert (report["fr+_keyword"], report["fr-_keyword"]) == (0, report["exs"].value() / 2)
    assert "verdict_acc" not in report


@pytest.mark.parametrize(
    ("limits", "threshold", "refused", "answered"),
    [
        ({"max_refused": 0}, 0.15, 0, 0.75),
        ({"max_refused": 0.25}, 0.45, 0.25, 0.25),
        ({"max_answered": 0}, 0.85, 0.75, 0),
        ({}, 0.45, 0.25, 0.25),
    ],
)
def test_the_threshold_meets_its_aim_at_the_least_cost(limits, threshold, refused, answered):
    verdicts = [(True, p) for p in (0.2, 0.5, 0.6, 0.9)] + [
        (False, p) for p in (0.1, 0.3, 0.4, 0.8)
    ]
    point = choose(operating_points(verdicts), **limits)
    assert tuple(vars(point).values()) == pytest.approx((threshold, refused, answered))


def test_calibrate_saves_a_threshold_that_evaluation_confirms(
    film_task, fallback_file, tmp_path, monkeypatch, capsys
):
    model = str(shutil.copytree(Path(fallback_file).parent, tmp_path / "copy") / "model")
    flags = f"-mf {model} --datapath {film_task['datapath']} --max-refused 0.1 --dtype fp32"
    monkeypatch.setattr("sys.argv", ["cdg-parlai", "calibrate", *flags.split()])
    cli.main()
    report = EvalModel.main(model_file=model, verdict_only=True, dtype="fp32", **film_task)
    refused, answered = (1 - report[f"recall{sign}"].value() for sign in "+-")
    assert refused <= 0.1
    said = f"refuses {refused:.1%} of the answerable ones and answers {answered:.1%}"
    assert said in capsys.readouterr().out


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ({"datatype": "test"}, "chosen on valid"),
        ({"max_refused": 5}, "from 0 to 1"),
        ({"max_refused": 0, "max_answered": 0}, "no threshold meets"),
        ({"task": "cdg_parlai:sample"}, 'needs "answerable"'),
    ],
)
def test_calibrate_refuses_what_it_cannot_do(film_task, fallback_file, flags, message):
    with pytest.raises(CdgError, match=message):
        Calibrate.main(model_file=fallback_file, **film_task | flags)
