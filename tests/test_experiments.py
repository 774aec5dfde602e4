"""`cdg-parlai experiment`, and the papers' tables as its files."""

import csv
import json
import shlex
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from scipy import stats

from cdg_parlai import CdgError, cli
from cdg_parlai.experiments.file import read_experiment
from cdg_parlai.experiments.steps import Step
from tests import commands
from tests.documented import COMPARE, HUB_MODEL, PAPER

ROOT = Path(__file__).parents[1]
TABLES = sorted(ROOT.glob("projects/*/tables/*.yaml"))
GOOD = """tasks:
  sample: -t cdg_parlai:sample
report: --metrics ''
seeds: [1]
rows:
  Ours:
    train: -m cdg_parlai:dcg
"""


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(ROOT / "examples" / "own_method")
    for name in ("examples", "projects"):
        Path(name).symlink_to(ROOT / name)

    def main(line, *more):
        monkeypatch.setattr(sys, "argv", [*shlex.split(line), *more])
        capsys.readouterr()
        cli.main()
        return capsys.readouterr().out

    return main


@pytest.fixture
def own(run):
    def main(text, *flags):
        Path("own.yaml").write_text(text)
        return run("cdg-parlai experiment own.yaml", *flags)

    return main


def test_one_command_gives_the_table_and_a_second_makes_up_only_for_a_failed_seed(
    run, monkeypatch, backbones, instruct, judge_file
):
    called, prompted = [], instruct()

    def call(command, stdout, stderr):
        called.append(line := shlex.join(map(str, command)))
        if "ctrl" in line and "--seed 2" in line and called.count(line) == 1:
            return -9
        command = [str(word).replace(HUB_MODEL, prompted) for word in command]
        return commands.call(
            [word.replace("truncate 32", "truncate 4") for word in command], stdout, stderr
        )

    monkeypatch.setattr(subprocess, "call", call)
    flags = (
        f"--train-flags=--backbone {backbones['gpt2']} -tstep 1 -lr 0.1 --warmup-updates 0 -bs 2 "
        "-vme 1 --label-truncate 4",
        f"--report-flags=--metrics judge --judge-model {judge_file} --grid-contexts 0 -bs 54",
    )
    with pytest.raises(CdgError, match="not every row is scored"):
        run(COMPARE, *flags)
    table = Path("runs/compare/table.md").read_text()
    assert "| CTRL | failed |" in table
    assert "CTRL failed: it was killed by signal 9" in table
    before = len(called)
    run(COMPARE, *flags)
    assert (before, len(called)) == (1 + 9 + 8 + 1, before + 2)

    turns = list(map(json.loads, Path("runs/compare/scores.jsonl").read_text().splitlines()))
    with Path("runs/compare/table.csv").open(encoding="utf-8-sig") as file:
        cells = {row["system"]: row for row in csv.DictReader(file) if row["score"] == "act_acc"}
    assert [cell["seeds"] for cell in cells.values()] == list("333111")

    def scores(system):
        """(seeds, contexts)"""
        own = [each for each in turns if each["system"] == system]
        own.sort(key=lambda each: (each["seed"] or 0, each["history"]))
        contexts = len({tuple(each["history"]) for each in own})
        values = np.array([each["scores"]["act_acc"] for each in own])
        return values.reshape(int(cells[system]["seeds"]), contexts, -1).mean(axis=2)

    pooled, ctrl, cell = scores("Pooled"), scores("CTRL"), cells["Pooled"]
    mean, spread = pooled.mean(), stats.tstd(pooled.mean(axis=1))
    assert spread > 0
    assert (float(cell["value"]), float(cell["sd"])) == pytest.approx((mean, spread))
    parts = [pooled.mean(axis=1), ctrl.mean(axis=1), pooled.mean(axis=0) - ctrl.mean(axis=0)]
    variance = sum(stats.sem(each) ** 2 for each in parts)
    freedom = variance**2 / sum(stats.sem(each) ** 4 / (len(each) - 1) for each in parts)
    p = 2 * stats.t.sf(abs(mean - ctrl.mean()), freedom, scale=variance**0.5)
    assert float(cell["p"]) == pytest.approx(p)
    least = min((each for each in cells.values() if each["p"]), key=lambda each: float(each["p"]))
    assert float(least["corrected_p"]) == pytest.approx(min(1, 3 * float(least["p"])))
    lines = Path("runs/compare/table.tex").read_text().splitlines()
    assert [line.split(" & ")[0] for line in lines[4:8]] == ["Pooled", "DCG", "CTRL", "Prompted"]
    assert f"{100 * mean:.1f}" in lines[4]
    assert rf"\pm {100 * spread:.1f}$" in lines[4]


def test_a_training_flag_need_only_suit_the_chosen_rows(own):
    text = GOOD + "  CoCon:\n    train: -m cdg_parlai:cocon\n"
    flags = ("--dry-run", "--train-flags=--cocon-cycle-start 0")
    assert "-m cdg_parlai:cocon --cocon-cycle-start 0" in own(text, *flags, "--rows", "CoCon")
    for rows in ([], ["--rows"], ["--rows", "Ours"]):
        with pytest.raises(CdgError, match="--train-flags: unrecognized"):
            own(text, *flags, *rows)
    with pytest.raises(CdgError, match=r"line 7.*--typo"):
        own(text.replace(":dcg", ":dcg --typo 1"), *flags, "--rows", "CoCon")


def test_judges_are_rows_too_and_each_task_gets_its_lines(own, monkeypatch, mae_file, reader):
    monkeypatch.setattr(subprocess, "call", commands.call)
    asked = {"history": ["Hi."], "attributes": {"act": "inform"}}
    rated = [asked | {"response": "No! " * n, "ratings": {"act": n}} for n in range(1, 6)]
    Path("rated.jsonl").write_text("\n".join(map(json.dumps, rated)))
    text = f"""tasks: {{a: -t cdg_parlai:sample, b: -t cdg_parlai:sample}}
report: --ratings rated.jsonl
columns: {{R&D: spearman/act/act_score}}
rows:
  "[no]": {{model: {mae_file}, paper: [0.5]}}
  Blanks: {{metric: ctrleval, flags: --ctrleval-model {reader["t5"]}}}"""
    own(text)
    rho = {
        name: each["spearman"]
        for result in Path("runs/results").glob("*/report.json")
        for name, each in json.loads(result.read_bytes())["agreement"]["act"]["metrics"].items()
    }
    with Path("runs/own/table.csv").open(encoding="utf-8-sig") as table:
        cells = {(c["task"], c["system"]): float(c["value"]) for c in csv.DictReader(table)}
    assert cells == {
        (task, system): pytest.approx(rho[score])
        for task in "ab"
        for system, score in (("[no]", "act_mae"), ("Blanks", "act_ctrleval"))
    }
    _, _, headings, _, first, *_ = Path("runs/own/table.tex").read_text().splitlines()
    assert headings == r"Task & System & R\&D $\uparrow$ \\"
    assert first.startswith(r"a & {[}no] & $")
    assert "| b | \\[no], in the paper | 0.5 |" in Path("runs/own/table.md").read_text()


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("seeds:", "seed:", 'line 4: "seed" is unknown'),
        ("[1]", "[1, 1]", "line 4: seeds should be different"),
        ("    train", "\ttrain", "line 7: found character"),
        ("rows:", "rows:\n  Ours: {model: x}", 'line 7: "Ours" is given twice'),
        ("rows:", "against: Theirs\nrows:", 'line 5: "Theirs" is no row'),
        ("rows:", "columns: {B: blue-1}\nrows:", 'line 5: there is no column "blue-1"'),
        ("rows:", "extends: own.yaml\nrows:", "line 5: own.yaml should be another"),
        ("rows:", "rows:\n  J: {metric: judge}", "line 6: a metric is scored against people"),
        ("rows:", "version: 2\nrows:", "line 5: this release reads version 1"),
        ("rows:", "train: --lerningrate 1\nrows:", "line 5: unrecognized arguments: --lern"),
        (":sample", ":sampel", "line 2: .*Sampel.*check the name"),
        ("''", "jugde", "line 3: --metrics jugde is unknown"),
        (":dcg", ":dcg -tstep $steps", r"line 7: no size defines \$steps"),
        (":dcg", ":dcg --adapter-rank 0", "line 7: --adapter-rank is 0"),
        (":dcg", ":dcg --seed 2", "line 7: leave out --seed"),
        (":dcg", ":dcg\n    flags: --guidence 2", "line 8: unrecognized arguments: --guidence"),
        ("cdg_parlai:dcg", "mislaid:Agent", "line 7: .*mislaid.*PYTHONPATH"),
        ("train: -m cdg_parlai:dcg", "model: a/model", "line 7: model a/model does not exist"),
    ],
)
def test_a_mistake_is_named_with_its_line_before_anything_runs(own, old, new, message):
    with pytest.raises(CdgError, match=f"^own.yaml, {message}"):
        own(GOOD.replace(old, new))
    assert not Path("runs").exists()


def test_a_step_runs_again_when_what_it_reads_has_changed(own, monkeypatch, tmp_path):
    monkeypatch.syspath_prepend(tmp_path)
    Path("edited.py").write_text((ROOT / "examples/own_method/pooled.py").read_text())
    text = GOOD.replace("cdg_parlai:dcg", "edited:PooledAgent").replace("''", "'' --judge-model j")

    def folders(text=text):
        return {line.split()[-1] for line in own(text, "--dry-run").splitlines()[:-1]}

    def changed(before, *args):
        return sorted(Path(each).parts[1] for each in folders(*args) - before)

    first = folders()
    assert changed(first, text + "    flags: --beam-min-length 3") == ["results"]
    Path("j").write_text("a judge")
    assert changed(first) == ["results", "results"]
    second = folders()
    Path("edited.py").write_text("# edited")
    assert changed(second) == ["models", "results"]


def test_a_step_is_a_process_whose_last_words_are_its_reason(tmp_path):
    def step(code):
        return Step("testing", [Path(sys.executable).name, "-S", "-c", code], tmp_path)

    assert (step("raise SystemExit('error: no')").run(), step("").is_done) == ("no", False)
    assert (step("").run(), step("").is_done) == (None, True)


def test_the_papers_tables_are_sound_and_the_main_one_s_commands_parse(run):
    sizes = ("cpu", "paper")
    assert len([read_experiment(str(file), size, None) for file in TABLES for size in sizes]) == 38
    assert run(PAPER).splitlines()[-1] == "# 27 commands are still to run"
    assert not Path("runs").exists()
