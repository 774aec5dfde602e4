"""The fallback paper's tables, and ours: python projects/fallback/tables.py NAME"""

from dataclasses import replace

from cdg_parlai.reporting.columns import accuracy, metric, score
from cdg_parlai.reporting.experiments import Row, Table, main

SIZES = {
    "paper": {
        "budget": "cdg_parlai/budget/fallback_paper",
        "share": -1,
        "replies": -1,
        "verdicts": -1,
        "minutes": 180,
        "scoring": 20,
        "hardware": "one GPU, by a guess",
    },
    "cpu": {
        "budget": "cdg_parlai/budget/fallback_cpu",
        "share": 0.5,
        "replies": 1024,
        "verdicts": 1024,
        "minutes": 22,
        "scoring": 4,
        "hardware": "two cores",
    },
}

_TASK = "-t cdg_parlai:cmu_dog_unanswerable --cdg-negatives paper"
_REPLIES = (
    "cdg-parlai report --models '{model} {flags}' --out {out} -dt test -ne {replies} --metrics ''"
)
_VERDICTS = (
    f"parlai eval_model -mf {{model}} {_TASK} -dt test -bs 16 --report-filename {{out}}/report.json"
    " -ne {verdicts} --verdict-only true {flags}"
)
_ANSWERABLE, _UNANSWERABLE = "task, answerable", "task, unanswerable"
_JUDGING = "-o {budget} --answer-small-talk false -m cdg_parlai:"
_FALLBACK = _JUDGING + "fallback --wording unchecked"

E2E = Row("End to end", "-o {budget} -m cdg_parlai:fallback_e2e")
PIPELINE = Row("Pipeline, RoBERTa", _JUDGING + "fallback_pipeline", cost=3)
BOTTLENECK = Row("Bottleneck", _FALLBACK + " --word-marks false --control-loss-share {share}")
UNHINDERED = replace(BOTTLENECK, name="Unhindered", flags="--control-decoding unhindered")
MARKED = Row("Bottleneck, with our word marks", _FALLBACK)
_BERT = "--classifier-backbone google-bert/bert-base-uncased"
BERT = replace(PIPELINE, name="Pipeline, BERT", train=f"{PIPELINE.train} {_BERT}")


def _beside(paper: dict[Row, str]) -> list[Row]:
    return [replace(row, paper=figures.split()) for row, figures in paper.items()]


def _trained_for(name: str, flags: str) -> Row:
    return replace(MARKED, name=name, train=f"{MARKED.train} {flags}", flags=flags)


TABLES = {
    "generation": Table(
        _TASK,
        _REPLIES,
        {f"D-{n}+": score(f"distinct-{n}", _ANSWERABLE) for n in range(1, 7)}
        | {f"B-{n}+": score(f"bleu-{n}", _ANSWERABLE) for n in range(1, 5)},
        _beside(
            {
                E2E: "3.4 18.5 34.0 42.4 46.1 47.7",
                PIPELINE: "3.7 20.7 39.0 49.3 54.0 56.0",
                UNHINDERED: "4.1 23.7 45.9 59.1 65.4 68.1",
                BOTTLENECK: "4.1 23.9 46.5 60.1 66.6 69.4",
            }
        ),
    ),
    "refusals": Table(
        _TASK,
        _REPLIES,
        {
            "FR+": score("refusal", _ANSWERABLE),
            "FR-": score("refusal", _UNANSWERABLE),
            "Accuracy": score("verdict_acc"),
        },
        # The paper's counts, as shares of half of its 18,921 test turns.
        _beside({E2E: "41.8 82.1", PIPELINE: "27.9 94.6", UNHINDERED: "9.3", BOTTLENECK: "7.9"}),
    ),
    "verdicts": Table(
        _TASK,
        _VERDICTS,
        {"Accuracy": accuracy}
        | {f"{n.title()}{s}": metric(n + s) for s in "+-" for n in ("recall", "precision", "f1")},
        _beside(
            {
                BERT: "83.2 83.0 83.1 83.0 83.5 83.4 83.4",
                PIPELINE: "82.8 71.9 91.5 80.5 93.5 77.3 84.6",
                UNHINDERED: "90.6 90.4 90.7 90.5 90.9 90.5 90.7",
                BOTTLENECK: "91.6 92.3 91.1 91.7 91.2 90.9 91.1",
                MARKED: "",
            }
        ),
    ),
    "negatives": Table(
        _TASK,
        _VERDICTS,
        {"Accuracy": accuracy, "Recall+": metric("recall+"), "AUROC": metric("auroc")},
        [
            *(_trained_for(n, f"--cdg-negatives {n}") for n in ("paper", "matched", "realistic")),
            _trained_for("unseen_films", "--cdg-negatives realistic --cdg-split unseen_films"),
        ],
    ),
}

if __name__ == "__main__":
    main(TABLES, SIZES)
