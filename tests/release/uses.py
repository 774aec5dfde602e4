"""What a user does with stored files. A release recorded the results, and the tests repeat them.

It runs in a folder that holds the stored files and their backbones.
"""

import json
from pathlib import Path

from parlai.core.agents import create_agent_from_model_file
from parlai.scripts.eval_model import EvalModel
from parlai.scripts.train_model import TrainModel

from cdg_parlai.crowdsourcing.command import Crowd
from cdg_parlai.reporting.command import Report

STEERED = "-t cdg_parlai:from_file --cdg-file steered.csv"
GROUNDED = "-t cdg_parlai:from_file --cdg-file grounded.csv"
_PAPER = "--tuning prompts --attribute-position prefix --attribute-prompt mlp --turn-format eos"
_PROMPTS = "--task-prompt-length 4 --attribute-hidden-size 8"
_BUDGETS = "--knowledge-truncate 80 --text-truncate 60"
# For each kind of weights: the task, the agent, the backbone and the flags of its training.
KINDS = {
    "dcg": (STEERED, "dcg", "llama", _PROMPTS),
    "dcg_paper": (STEERED, "dcg", "gpt2", f"{_PROMPTS} {_PAPER} --guidance 0"),
    "pretrained": (STEERED, "pretrained", "llama", "--attribute-text true"),
    "finetune": (STEERED, "finetune", "gpt2", ""),
    "ctrl": (STEERED, "ctrl", "llama", ""),
    "prompt_tuning": (STEERED, "prompt_tuning", "llama", "--task-prompt-length 4"),
    "cat_prompt": (STEERED, "cat_prompt", "llama", "--value-prompt-length 3"),
    "fudge": (STEERED, "fudge", "llama", ""),
    "pplm": (STEERED, "pplm", "llama", ""),
    "cocon": (STEERED, "cocon", "llama", ""),
    "fallback": (GROUNDED, "fallback", "llama", _BUDGETS),
    "fallback_full": (GROUNDED, "fallback", "gpt2", f"{_BUDGETS} --tuning full"),
    "fallback_e2e": (GROUNDED, "fallback_e2e", "llama", _BUDGETS),
    "fallback_pipeline": (
        GROUNDED,
        "fallback_pipeline",
        "llama",
        f"{_BUDGETS} --classifier-backbone encoder",
    ),
    "classifier": (STEERED, "classifier", "encoder", ""),
    "mae": (STEERED, "mae", "t5", "--prompt-length 2"),
}
BROKEN_RUNS = ("dcg", "pplm", "fallback_pipeline", "mae")  # kept as a kill in mid-run left them
TURNS = [
    {"text": "5 of them?\nYes.\n12 came.", "attributes": {"tone": "warm", "stars": "1"}},
    {"text": "Is it open?", "attributes": {"stars": "5"}},
    {"text": "What does it cost?", "attributes": {"tone": "dry"}},
]
_SCORES = ("loss", "ppl", "verdict_loss", "auroc", "predictor_loss", "gen_n_toks")


def train(kind, model_file):
    task, agent, backbone, flags = KINDS[kind]
    common = "--dtype fp32 -bs 2 -tstep 7 -vstep 3 -vme 4 -lr 0.01 --warmup-updates 1"
    command = (
        f"{task} -m cdg_parlai:{agent} --backbone {backbone} {flags} {common} -mf {model_file}"
    )
    TrainModel.main(*command.split())


def behaviour(kind, model_file):
    """A model's scores on its task, and its replies."""
    task, _, backbone, _ = KINDS[kind]
    flags = f"{task} -mf {model_file} --backbone {backbone} --dtype fp32 -bs 4"
    # The changelog's step for those who want a fallback model's own words.
    upgrade = {"wording": "unchecked"} if kind in ("fallback", "fallback_full") else {}
    report = EvalModel.main(*flags.split(), *(f"--{key}={value}" for key, value in upgrade.items()))
    settings = {"backbone": backbone, "dtype": "fp32"} | upgrade
    agent = create_agent_from_model_file(model_file, settings)
    turns = [turn | {"knowledge": "9 are open. They cost 4 pounds."} for turn in TURNS]
    return {
        "scores": {name: report[name].value() for name in _SCORES if name in report},
        "texts": agent.batch_respond(turns),
    }


def report(out):
    flags = f"{STEERED} --replies replies.jsonl --grid-contexts 1 --out {out}".split()
    model = "models/dcg/model --backbone llama --dtype fp32"
    Report.main(*flags, "--metrics", "language", "--language-model", "gpt2", "--models", model)
    return json.loads(Path(out, "report.json").read_bytes())


def analyse(study):
    Crowd.main("analyse", "--study", study)
    return json.loads(Path(study, "results.json").read_bytes())
