"""The DCG paper's tables and figures, and ours: python projects/dcg/tables.py NAME"""

from dataclasses import replace

from cdg_parlai.reporting import columns
from cdg_parlai.reporting.columns import correlation, guards, score
from cdg_parlai.reporting.experiments import Row, Table, main

SIZES = {
    "paper": {
        "budget": "cdg_parlai/budget/dcg_paper",
        "order": "--attribute-position prefix --loss-span history-and-reply",
        "dailydialog": "cdg_parlai/dcg/dailydialog_paper",
        "convai2": "cdg_parlai/dcg/convai2_paper",
        "prompt": "--task-prompt-length 50 --task-prompt-init random",
        "split": "paper",
        "examples": -1,
        "contexts": 32,
        "mae_steps": 3000,
        "seconds": 43200,
        "minutes": 720,
        "scoring": 15,
        "hardware": "a V100, going by the paper's own times",
    },
    "cpu": {
        "budget": "cdg_parlai/budget/dcg_cpu",
        "order": "",
        "dailydialog": "cdg_parlai/dcg/frozen",
        "convai2": "cdg_parlai/dcg/frozen",
        "prompt": "",
        "split": "clean",
        "examples": 192,
        "contexts": 6,
        "mae_steps": 250,
        "seconds": 1200,
        "minutes": 20,
        "scoring": 5,
        "hardware": "two cores",
    },
}

_DAILYDIALOG = "-t cdg_parlai:dailydialog_cg --cdg-split {split}"
_REPORT = (
    "cdg-parlai report --models '{model} {flags}' --out {out} -dt test -ne {examples} "
    "--grid-contexts {contexts} --metrics control,meteor,language"
)
_TEXT = {"BLEU-1": score("bleu-1"), "BLEU-2": score("bleu-2"), "METEOR": score("meteor")}
_CONTROL = {
    "E-ACC": score("emotion_acc"),
    "E-MAE": score("emotion_mae"),
    "A-ACC": score("act_acc"),
    "A-MAE": score("act_mae"),
}
_GRID = {
    "Grid E-ACC": score("emotion_acc", "grid"),
    "Grid A-ACC": score("act_acc", "grid"),
    "Guards failed": guards("grid"),
}
_PERSONA = {
    "P-SIM": score("persona_sim"),
    "P-NLI": score("persona_nli"),
    "P-MAE": score("persona_mae"),
}


def _baseline(name: str, agent: str, cost: float, more: str = "{order}") -> Row:
    return Row(name, f"-o {{budget}} -m cdg_parlai:{agent} {more}", cost=cost)


def _dcg(name: str, corpus: str = "dailydialog", ablation: str = "", more: str = "") -> Row:
    presets = f"{{budget}},{{{corpus}}}" + (f",cdg_parlai/dcg/{ablation}" if ablation else "")
    return Row(name, f"-o {presets} -m cdg_parlai:dcg {more}")


def _beside(paper: dict[Row, str]) -> list[Row]:
    return [replace(row, paper=figures.split()) for row, figures in paper.items()]


PRETRAINED = _baseline("Pretrained", "pretrained", 0, "-tstep 1")
AS_TEXT = _baseline("Pretrained, told in words", "pretrained", 0, "-tstep 1 --attribute-text true")
FUDGE = replace(_baseline("FUDGE", "fudge", 0.1, ""), flags="--fudge-strength 8")
PPLM = _baseline("PPLM", "pplm", 0.3, "")
COCON = _baseline("CoCon", "cocon", 1.5, "")
FINETUNE, CTRL = _baseline("Fine-tuning", "finetune", 1), _baseline("CTRL", "ctrl", 1)
PROMPT_TUNING = _baseline("Prompt-tuning", "prompt_tuning", 0.6, "{order} {prompt}")
CAT_PROMPT = _baseline("CatPrompt", "cat_prompt", 1)
DCG, NO_DL = _dcg("DCG"), _dcg("DCG without disentanglement", ablation="no_disentanglement")
OURS = Row("DCG with our adapter and guidance", "-o {budget} -m cdg_parlai:dcg")
PERSONA_DCG = _dcg("DCG", "convai2")
_MAE = "-o cdg_parlai/mae/{} -m cdg_parlai:mae -tstep {{mae_steps}}"


def _on_dailydialog(rows: list[Row]) -> Table:
    return Table(_DAILYDIALOG, _REPORT, _CONTROL | _TEXT | _GRID, rows)


def _on_convai2(split: str, rows: list[Row]) -> Table:
    task = f"-t cdg_parlai:convai2_cg --cdg-split {split}"
    return Table(task, _REPORT, _PERSONA | _TEXT | {"Guards failed": guards()}, rows)


def _sweep(flag: str, values: list[float]) -> Table:
    return _on_dailydialog([CTRL, *(_dcg(f"DCG, {v}", more=f"{flag} {v}") for v in values)])


TABLES = {
    "dailydialog": _on_dailydialog(
        _beside(
            {
                PRETRAINED: "50.36 60.46 27.82 31.61 11.53 1.58 9.03",
                FUDGE: "60.10 64.29 27.21 29.21 12.24 1.13 8.67",
                PPLM: "51.57 56.87 33.60 33.71 11.77 1.34 9.26",
                COCON: "52.79 59.99 29.44 34.51 6.91 0.42 11.50",
                FINETUNE: "62.74 66.77 35.66 37.02 21.64 10.19 19.15",
                CTRL: "67.34 69.55 33.50 36.15 24.76 11.42 20.45",
                PROMPT_TUNING: "57.06 62.78 30.36 32.53 19.71 7.36 15.13",
                CAT_PROMPT: "60.91 66.50 36.75 38.43 24.07 11.17 20.72",
                DCG: "70.66 72.61 38.98 41.63 26.33 14.16 24.57",
                _dcg("DCG without the task prompt", ablation="no_task_prompt"): (
                    "66.80 68.02 41.83 41.50 19.18 6.74 15.63"
                ),
                NO_DL: "60.41 64.57 38.07 39.45 22.45 9.20 19.55",
                AS_TEXT: "",
                OURS: "",
            }
        )
    ),
    "convai2": _on_convai2(
        "paper",
        _beside(
            {
                PRETRAINED: "60.16 72.47 23.12 12.33 1.54 8.95",
                PPLM: "59.90 75.98 25.03 13.20 1.65 9.06",
                FINETUNE: "65.48 69.50 19.21 16.53 2.40 10.96",
                CTRL: "65.20 77.65 26.12 18.39 3.12 12.23",
                PROMPT_TUNING: "64.84 74.30 24.56 17.59 2.60 11.22",
                PERSONA_DCG: "69.03 81.20 30.42 19.55 2.68 12.42",
                _dcg("DCG without the task prompt", "convai2", "no_task_prompt"): (
                    "67.35 78.50 28.44 12.18 1.05 7.61"
                ),
                _dcg("DCG without disentanglement", "convai2", "no_disentanglement"): (
                    "68.25 79.00 28.53 18.34 2.39 11.63"
                ),
                AS_TEXT: "",
            }
        ),
    ),
    "seen_unseen": Table(
        _DAILYDIALOG,
        _REPORT,
        {
            f"{letter}-ACC, {kind}": score(f"{name}_macro_acc", f"grid, {kind}")
            for letter, name in (("E", "emotion"), ("A", "act"))
            for kind in ("seen", "unseen")
        },
        _beside({FINETUNE: "", CTRL: "71.27 67.34 43.15 33.50", DCG: "71.07 70.66 39.09 38.98"}),
    ),
    "few_shot": _on_dailydialog(
        [
            replace(
                row, name=f"{row.name}, {share:.0%}", train=f"{row.train} --cdg-train-share {share}"
            )
            for share in (0.05, 0.1, 0.25, 0.5, 1)
            for row in (CTRL, DCG)
        ]
    ),
    "prompt_length": _sweep("--task-prompt-length", [4, 14, 44, 94, 144]),
    "disentanglement_weight": _sweep("--disentanglement-weight", [0.01, 0.05, 0.1, 0.15, 0.3]),
    "pseudo_combinations": _sweep("--pseudo-combinations", [1, 2, 4, 8]),
    "four_to_five": _on_convai2(
        "four_to_five",
        _beside(
            {
                CTRL: "67.09 77.21 26.38 19.44 3.20 12.51",
                PERSONA_DCG: "70.63 83.20 31.18 18.63 2.32 11.87",
            }
        ),
    ),
    "pca": Table(_DAILYDIALOG, _REPORT, {"Its map is in": columns.page}, [CAT_PROMPT, NO_DL, DCG]),
    "cost": Table(
        _DAILYDIALOG,
        f"parlai eval_model -mf {{model}} {_DAILYDIALOG} -ne 32 "
        "--report-filename {out}/report.json",
        {"Trained weights": columns.trained_weights, "Tokens a second": columns.tokens_a_second},
        [PRETRAINED, FUDGE, PPLM, COCON, FINETUNE, CTRL, PROMPT_TUNING, CAT_PROMPT, DCG],
    ),
    "mae": Table(
        "-t cdg_parlai:dailydialog_cg,cdg_parlai:convai2_cg --cdg-split judge",
        "cdg-parlai report --ratings {ratings} --out {out} --metrics mae,ctrleval "
        "--mae-model {flags}",
        {kind.title(): correlation("_mae", kind) for kind in ("pearson", "spearman", "kendall")}
        | {"CTRLEval's Spearman": correlation("_ctrleval", "spearman")},
        [
            *(Row(f"MAE, {n}", _MAE.format(n), "{model}") for n in ("paper", "bart", "t1", "t2")),
            Row("MAE without prompts", "", "cdg_parlai/mae/no_prompt"),
            Row("The zoo's, with value evidence", "", "zoo:cdg_parlai/mae/model"),
        ],
    ),
    "order": _on_dailydialog(
        [
            _dcg(f"{order}, equal {name}", more=f"--attribute-position {order} {limit}")
            for name, limit in (("steps", ""), ("time", "-tstep -1 -eps -1 -ttim {seconds}"))
            for order in ("prefix", "after-history")
        ]
    ),
    "leak": _on_dailydialog(
        [_dcg(f"DCG, {split}", more=f"--cdg-split {split}") for split in ("paper", "clean")]
    ),
    "guidance": _on_dailydialog(
        [replace(OURS, name=f"Guidance {w}", flags=f"--guidance {w}") for w in (0, 2)]
    ),
}

if __name__ == "__main__":
    main(TABLES, SIZES)
