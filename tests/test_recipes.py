"""Every row of the papers' tables and every zoo recipe, on the real corpora with tiny models."""

import csv
import json
import shlex
import subprocess
from pathlib import Path

import pytest

from cdg_parlai.core.settings import flag
from cdg_parlai.engine.checkpoint import Checkpoint
from cdg_parlai.experiments.command import main
from cdg_parlai.experiments.file import read_experiment
from tests.commands import SCRIPTS
from tests.test_experiments import ROOT, TABLES

pytestmark = pytest.mark.recipes

ZOO = {
    "dailydialog": "dcg/train.sh",
    "persona": "dcg/train.sh",
    "judge": "judges/train.sh",
    "outside_judge": "judges/train.sh",
    "mae": "judges/train.sh",
    "fallback": "fallback/train.sh",
    "reader": "fallback/train_reader.sh",
}
OTHER_CORPORA = {"outside_judge": "goemotions"}
OTHER_CORPORA |= dict.fromkeys(["persona", "mae"], "synthetic_persona_chat")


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
        if verb == "report":
            missing = [f"{flag(k)} {model}" for k, model in scorers.items() if flag(k) not in flags]
            return f"-ne 8 --grid-contexts 1 {' '.join(missing)}"
        agent = flags[flags.index("-m") + 1].removeprefix("cdg_parlai:")
        return f"-tstep 1 -bs 2 -vme 2 --backbone {own_backbones.get(agent, generator)}"

    def run(command, **_):
        _, verb, *flags = command
        SCRIPTS[verb].main(*flags, "--datapath", datapath, *shlex.split(shrinking(verb, flags)))
        return 0

    return run


@pytest.fixture
def ratings(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    attributes = {"emotion": "anger", "act": "inform", "persona": ["i ski."]}
    rated = [
        {"history": ["Hi."], "attributes": attributes, "response": "No! " * n}
        | {"ratings": dict.fromkeys(["emotion", "act", "uses_persona"], n)}
        for n in range(9)
    ]
    Path("ratings.jsonl").write_text("\n".join(map(json.dumps, rated)))


@pytest.mark.parametrize("file", TABLES, ids=lambda file: file.stem)
def test_every_command_parses_at_the_paper_s_size(file, ratings, capsys):
    main([str(file), "--size", "paper", "--dry-run"])
    experiment = read_experiment(str(file), "paper", None)
    assert capsys.readouterr().out.count("--baselines false") == len(experiment.rows) * len(
        experiment.tasks
    )


@pytest.mark.parametrize("file", TABLES, ids=lambda file: file.stem)
def test_every_row_trains_and_fills_its_cells(file, run_tiny, ratings, wordnet, monkeypatch):
    monkeypatch.setattr(subprocess, "call", run_tiny)
    main([str(file)])
    experiment = read_experiment(str(file), None, None)
    with Path("runs", experiment.name, "table.csv").open(encoding="utf-8-sig") as table:
        cells = {(each["system"], each["column"]) for each in csv.DictReader(table)}
    systems = [row.name for row in experiment.rows if row.kind != "metric"]  # those suit some
    assert {(name, column.heading) for name in systems for column in experiment.columns} <= cells


@pytest.mark.parametrize("name", ZOO)
def test_a_zoo_recipe_trains_its_model(name, run_tiny, datapath):
    if not Path(datapath, corpus := OTHER_CORPORA.get(name, "")).is_dir():
        pytest.skip(f"needs {corpus} in $PARLAI_DATAPATH")
    print_only = 'parlai() { printf "%s\\n" parlai "$@"; }; source "$0"'
    script = [ROOT / "projects" / ZOO[name], *[name] * (not ZOO[name].startswith("fallback"))]
    run_tiny(subprocess.check_output(["bash", "-c", print_only, *script], text=True).splitlines())
    assert Checkpoint.load(f"models/{name}/model").weights
