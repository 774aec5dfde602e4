"""Every row of the papers' tables and every zoo recipe, on the real corpora with tiny models."""

import json
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
from parlai.scripts.eval_model import EvalModel
from parlai.scripts.train_model import TrainModel

from cdg_parlai.core.settings import flag
from cdg_parlai.engine.checkpoint import Checkpoint
from cdg_parlai.reporting import experiments
from cdg_parlai.reporting.command import Report
from tests.test_experiments import PROJECTS, dcg, fallback

pytestmark = pytest.mark.recipes

SCRIPTS = {"train_model": TrainModel, "eval_model": EvalModel, "report": Report}
ZOO = {
    "dailydialog": "dcg/train.sh",
    "persona": "dcg/train.sh",
    "judge": "judges/train.sh",
    "outside_judge": "judges/train.sh",
    "mae": "judges/train.sh",
    "fallback": "fallback/train.sh",
    "reader": "fallback/train_reader.sh",
}


@pytest.fixture(scope="module")
def scorers(judges, train_judge, datapath, backbones, reader):
    """Tiny models of every kind, with judges that know the corpora's values."""
    data = {"task": "cdg_parlai:dailydialog_cg", "cdg_split": "judge", "datapath": datapath}
    return judges | {
        "judge_model": train_judge("classifier", **data),
        "mae_model": train_judge("mae", **data | {"task": f"{data['task']},cdg_parlai:convai2_cg"}),
        "language_model": backbones["gpt2"],
        "ctrleval_model": reader["t5"],
    }


@pytest.fixture
def run_tiny(monkeypatch, tmp_path, datapath, backbones, reader, scorers):
    """Runs a command in this process, with flags that shrink it."""
    monkeypatch.chdir(tmp_path)
    generator = f"{backbones['llama']} --text-truncate 32 --label-truncate 4"
    grounded = f"{generator} --knowledge-truncate 64"
    own_backbones = {
        "mae": reader["t5"],
        "classifier": reader["encoder"],
        "reader": f"{reader['deberta']} --cdg-embedding-model none",
        "fallback": grounded,
        "fallback_e2e": grounded,
        "fallback_pipeline": f"{grounded} --classifier-backbone {reader['encoder']}",
    }

    def shrinking(verb, flags):
        if verb == "eval_model":
            return "-ne 16"
        if verb == "report":
            missing = [f"{flag(k)} {model}" for k, model in scorers.items() if flag(k) not in flags]
            return f"-ne 8 --grid-contexts 1 {' '.join(missing)}"
        agent = flags[flags.index("-m") + 1].removeprefix("cdg_parlai:")
        return f"-tstep 1 -bs 2 -vme 2 --backbone {own_backbones.get(agent, generator)}"

    def run(command, **_):
        _, verb, *flags = command
        SCRIPTS[verb].main(*flags, "--datapath", datapath, *shlex.split(shrinking(verb, flags)))

    return run


@pytest.mark.parametrize(
    ("project", "name"),
    [pytest.param(each, name, id=name) for each in (dcg, fallback) for name in each.TABLES],
)
def test_every_row_trains_and_fills_its_cells(project, name, run_tiny, wordnet, monkeypatch):
    asked = {"history": ["Hi."], "attributes": {"emotion": "anger"}}
    rated = [asked | {"response": "No! " * n, "ratings": {"emotion": n}} for n in range(1, 9)]
    Path("ratings.jsonl").write_text("\n".join(map(json.dumps, rated)))
    monkeypatch.setattr(subprocess, "call", run_tiny)
    monkeypatch.setattr(sys, "argv", ["tables", name, "--ratings", "ratings.jsonl"])
    experiments.main(project.TABLES, project.SIZES)
    lines = Path(f"runs/{name}_cpu.md").read_text().splitlines()[2:]
    ours = [line.strip("|").split("|") for line in lines if "in the paper" not in line]
    assert len(ours) == len(project.TABLES[name].rows)
    assert [cells for cells in ours if not all(map(str.strip, cells))] == []


@pytest.mark.parametrize("name", ZOO)
def test_a_zoo_recipe_trains_its_model(name, run_tiny, datapath):
    if name == "outside_judge" and not Path(datapath, "goemotions").is_dir():
        pytest.skip("needs GoEmotions in $PARLAI_DATAPATH")
    print_only = 'parlai() { printf "%s\\n" parlai "$@"; }; source "$0"'
    script = [PROJECTS / ZOO[name], *[name] * (not ZOO[name].startswith("fallback"))]
    run_tiny(subprocess.check_output(["bash", "-c", print_only, *script], text=True).splitlines())
    assert Checkpoint.load(f"models/{name}/model").weights
