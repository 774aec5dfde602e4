"""The commands that rebuild the papers' tables."""

import runpy
import shlex
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
from parlai.scripts.eval_model import EvalModel

from cdg_parlai.reporting import columns, experiments
from cdg_parlai.reporting.command import Report
from cdg_parlai.reporting.experiments import Row, Table

PROJECTS = Path(__file__).parents[1] / "projects"
dcg, fallback = (
    SimpleNamespace(**runpy.run_path(str(PROJECTS / name / "tables.py")))
    for name in ("dcg", "fallback")
)


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)

    def main(tables, sizes, *arguments):
        monkeypatch.setattr(sys, "argv", ["tables", *arguments])
        capsys.readouterr()
        experiments.main(tables, sizes)
        return capsys.readouterr().out

    return main


@pytest.mark.parametrize("project", [dcg, fallback])
@pytest.mark.parametrize("size", ["cpu", "paper"])
def test_every_dry_run_gives_commands_that_parse_and_an_estimate(run, project, size):
    for name, table in project.TABLES.items():
        *commands, estimate = run(
            project.TABLES, project.SIZES, name, "--size", size, "--dry-run"
        ).splitlines()
        scoring = [shlex.split(each) for each in commands if "train_model" not in each]
        assert len(scoring) == len(table.rows), name
        assert "hours on" in estimate
        if scoring[0][1] == "report":
            assert Report.setup_args().parse_args(scoring[0][2:])["out"].startswith("runs")
    assert not Path("runs").exists()


def test_a_failed_row_loses_no_other_and_only_what_is_missing_runs_again(run, backbones, capsys):
    rows = [
        Row("Broken", "-m cdg_parlai:cat_prompt --value-prompt-length 0"),
        Row("A&B", "-m cdg_parlai:pretrained", paper=[1.5]),
    ]
    report = "cdg-parlai report --models {model} --out {out} -ne 2 --grid-contexts 0 --metrics ''"
    train = f"-t cdg_parlai:sample --backbone {backbones['gpt2']} -vme 1 --label-truncate 4"
    tables = {"t": Table(train, report, {"F1": columns.score("f1")}, rows)}
    with pytest.raises(SystemExit, match="failed: Broken"):
        run(tables, dcg.SIZES, "t")
    assert "--value-prompt-length is 0" in capsys.readouterr().out
    assert Path("runs/t_cpu.md").read_text().splitlines()[2:] == [
        "| Broken | failed |",
        "| A&B | 0.0 (0.0 to 0.0) |",
        "| in the paper | 1.5 |",
    ]
    assert r"A\&B & 0.0" in Path("runs/t_cpu.tex").read_text()
    assert "Broken,failed" in Path("runs/t_cpu.csv").read_text()

    def missing(*flags):
        return run(tables, dcg.SIZES, "t", "--rows", "A&B", "--dry-run", *flags).splitlines()[:-1]

    assert missing() == missing("--train-flags", "--seed 42") == []
    assert len(missing("--evaluate-flags", "-ne 3")) == 1
    assert len(missing("--train-flags", "--seed 2")) == 2
    assert "| Broken | not run |" in run(tables, dcg.SIZES, "t", "--rows", "A&B")


def test_the_fallback_tables_read_what_their_commands_write(fallback_file, film_task, tmp_path):
    flags, replies = {"num_examples": 16, "batchsize": 8, **film_task}, tmp_path / "replies"
    Report.main(models=[fallback_file], out=str(replies), metrics="", **flags)
    report_file = str(tmp_path / "report.json")
    report = EvalModel.main(model_file=fallback_file, report_filename=report_file, **flags)
    for table in (*fallback.TABLES.values(), dcg.TABLES["cost"]):
        out = tmp_path if "eval_model" in table.evaluate else replies
        assert all(read(out) for read in table.columns.values())
    assert columns.accuracy(tmp_path).startswith(f"{100 * report['verdict_acc']:.1f} (")


@pytest.mark.parametrize(
    ("flags", "commands"),
    [
        (["--train-flags", "-t cdg_parlai:from_file --cdg-file data.csv"], 2),
        (["--evaluate-flags=--judge-model=data.csv"], 1),
    ],
)
def test_a_row_runs_again_when_a_file_that_it_reads_has_changed(run, flags, commands):
    def plan(content):
        Path("data.csv").write_text(content)
        return set(
            run(dcg.TABLES, dcg.SIZES, "pca", "--rows", "DCG", "--dry-run", *flags).split("\n")
        )

    assert plan("old") == plan("old")
    assert len(plan("new") - plan("old")) == commands
