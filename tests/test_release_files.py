"""What users stored with a release opens whole, and gives the numbers that it gave then."""

import csv
import json
import shutil
from pathlib import Path

import pytest

from cdg_parlai.crowdsourcing.study import Study
from cdg_parlai.reporting.columns import Column
from cdg_parlai.reporting.publishing import publish
from tests.release import backbones, uses

STORED = Path(__file__).with_name("release") / "e30e4c8"
RECORDED = json.loads((STORED / "recorded.json").read_bytes())
OPENING = 16  # characters. Far into a random model's reply, another CPU's rounding could tip a tie


@pytest.fixture(autouse=True)
def stored(tmp_path, monkeypatch):
    backbones.write(folder := shutil.copytree(STORED, tmp_path / "stored"))
    monkeypatch.chdir(folder)


def check(found, recorded, tolerance=1e-4):
    assert found["scores"] == pytest.approx(recorded["scores"], rel=tolerance)
    assert [t[:OPENING] for t in found["texts"]] == [t[:OPENING] for t in recorded["texts"]]


def numbers(content, path=""):
    """Every number in some JSON, by its path."""
    if isinstance(content, dict | list):
        items = content.items() if isinstance(content, dict) else enumerate(content)
        return {at: n for key, part in items for at, n in numbers(part, f"{path}/{key}").items()}
    return {path: content} if isinstance(content, int | float) else {}


def cells(content):
    return list(csv.reader(content.decode("utf-8-sig").splitlines()))


@pytest.mark.parametrize("kind", uses.KINDS)
def test_a_model_scores_and_replies_as_it_did(kind):
    check(uses.behaviour(kind, f"models/{kind}/model"), RECORDED[kind])


@pytest.mark.parametrize("kind", uses.BROKEN_RUNS)
def test_a_run_that_the_release_began_ends_as_the_release_s_unbroken_one(kind):
    uses.train(kind, model := f"mid_run/{kind}/model")
    check(uses.behaviour(kind, f"{model}.checkpoint"), RECORDED[f"{kind}, last step"], 1e-3)
    check(uses.behaviour(kind, model), RECORDED[kind], 1e-3)


def test_a_report_still_fills_a_table_and_a_page():
    report = json.loads(Path("report/report.json").read_bytes())
    first = next(iter(report["systems"][0]["slices"].values()))["scores"]["fluency_loss"]
    low, high = first["interval"]
    cell = f"{first['value']:.2f} ({low:.2f} to {high:.2f})"
    publish(Path("anew"), report, [], [Column.parse("fluency_loss")])
    assert cell in Path("anew/table.md").read_text()
    assert f"{first['value']:.2f}" in Path("anew/report.html").read_text()


def test_a_model_and_a_file_of_replies_get_the_report_that_they_got(monkeypatch):
    for limit in ("FEWEST_TURNS", "FEWEST_CONTEXTS"):  # the release gave any slice an interval
        monkeypatch.setattr(f"cdg_parlai.evaluation.statistics.{limit}", 0)

    def comparable(report):
        # A language model now reads digits and line ends as it was trained to.
        read_anew = ("fluency_loss", "context_fit")
        found = numbers({"systems": report["systems"], "comparisons": report["comparisons"]})
        return {at: n for at, n in found.items() if not any(name in at for name in read_anew)}

    recorded = comparable(json.loads(Path("report/report.json").read_bytes()))
    found = comparable(uses.report("report"))
    assert len(recorded) > 250
    assert {at: found[at] for at in recorded} == pytest.approx(recorded, abs=1e-4)


def test_a_study_gives_its_results_and_ratings_again():
    names = ("results.json", "ratings.jsonl", "ratings.csv", "means.jsonl", "table.md")
    for name in names:
        Path("study", name).unlink()
    recorded = json.loads((STORED / "study/results.json").read_bytes())
    control = recorded["scales"]["emotion control"]  # an interval now ends where its scale does
    control["systems"]["alpha_system.jsonl"]["interval"][1] = 3
    control["differences"][0]["interval"][1] = 2
    assert numbers(uses.analyse("study")) == pytest.approx(numbers(recorded))
    for name in names[1:]:
        stored = (STORED / "study" / name).read_bytes()
        stored = stored.replace(b"to 3.21)", b"to 3.00)", 1).replace(b"to 2.21)", b"to 2.00)", 1)
        read = cells if name.endswith(".csv") else bytes  # every text is now quoted
        assert read(Path("study", name).read_bytes()) == read(stored)
    assert Study.open(Path("study")).missing(3) == {0: 1, 1: 1}


def test_a_study_resumes_with_what_is_missing(capsys):
    pytest.importorskip("cdg_parlai.compat.mephisto", reason="run: make crowd")
    uses.Crowd.main("likert", "--study", "study", "--port", "0", "--dry-run")
    assert "To collect: 24 ratings on 2 pages" in capsys.readouterr().out
