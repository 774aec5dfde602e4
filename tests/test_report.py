"""`cdg-parlai report`."""

import json
import os
import shutil
import subprocess

import pytest
from parlai.scripts.eval_model import EvalModel

from cdg_parlai import CdgError
from cdg_parlai.reporting.command import Report
from cdg_parlai.reporting.models import Model

MARKUP = '<img src=x onerror="document.title=1"><script>document.body.remove()</script>'


@pytest.fixture
def report(tmp_path, judges, backbones):
    def run(**flags):
        defaults = {"task": "cdg_parlai:sample", "out": str(tmp_path / "out"), "grid_contexts": 2}
        settings = defaults | judges | {"language_model": backbones["llama"]} | flags
        return Report.main(**{key: value for key, value in settings.items() if value is not None})

    return run


@pytest.fixture
def turns(report, tmp_path):
    report(metrics="")
    return list(map(json.loads, (tmp_path / "out" / "turns.jsonl").read_text().splitlines()))


@pytest.fixture
def write(tmp_path):
    def run(rows, name="replies.jsonl"):
        (tmp_path / name).write_text("".join(json.dumps(row) + "\n" for row in rows))
        return str(tmp_path / name)

    return run


def part(found, system=0, name="task, seen"):
    return found["systems"][system]["slices"][name]


def test_the_report_and_eval_model_give_the_same_numbers(report, judges, model_file):
    found = report(models=[f"{model_file} --dtype fp32"], task=None)
    flags = {"task": "cdg_parlai:sample", "metrics": "control", "dtype": "fp32"}
    expected = EvalModel.main(model_file=model_file, batchsize=16, **flags, **judges)
    scores = part(found)["scores"]
    for name in ("f1", "bleu-1", "bleu-4", "emotion_acc", "act_macro_acc", "emotion_mae"):
        assert scores[name]["value"] == pytest.approx(expected[name].value(), abs=1e-4)
    assert part(found, name="grid, seen")["count"] == 2 * 9
    assert len(found["systems"][0]["prompts"]) == len(found["systems"][0]["combinations"]) == 9


def test_a_constant_system_and_one_that_says_the_attribute_are_flagged(report, turns, write):
    said = [f"{n} is {' '.join(turn['attributes'].values())}" for n, turn in enumerate(turns)]
    rows = [turn | {"response": text} for turn, text in zip(turns, said, strict=True)]
    found = report(replies=[write(rows)], metrics="judge")
    assert [system["name"] for system in found["systems"][1:]] == ["gold replies", "constant reply"]
    echo, gold, constant = (set(part(found, system)["failed_guards"]) for system in range(3))
    assert (echo, gold, constant) == ({"echo"}, set(), {"different", "commonest_opening"})
    assert part(found, 2)["scores"]["act_macro_acc"]["value"] == pytest.approx(1 / 3)


def test_empty_replies_are_misses(report, turns, write):
    summary = part(report(replies=[write(turn | {"response": " "} for turn in turns)]))
    assert summary["count"] == 54
    assert {summary["scores"][name]["value"] for name in ("act_acc", "act_mae", "f1")} == {0}
    assert "empty" in summary["failed_guards"]


def test_an_interrupted_report_generates_only_what_is_missing(
    report, model_file, tmp_path, monkeypatch
):
    first = report(models=[model_file], metrics="")
    (cache,) = (tmp_path / "out" / "cache").iterdir()
    cache.write_text(cache.read_text()[:-9])  # as a kill would leave it
    sizes, answer = [], Model.answer
    monkeypatch.setattr(Model, "answer", lambda *a: sizes.append(len(a[1])) or answer(*a))
    assert report(models=[model_file], metrics="") == first
    assert 0 < sum(sizes) <= 16
    sizes.clear()
    assert report(models=[model_file], metrics="") == first
    assert not sizes


def test_other_decoding_changes_the_signature_and_is_pointed_out(report, model_file):
    found = report(models=[model_file, f"{model_file} --guidance 3"], metrics="judge")
    first, second = (part(found, system)["scores"]["act_acc"] for system in (0, 1))
    assert first["signature"] != second["signature"]
    assert "classifier:" in first["signature"]
    comparison = found["comparisons"][0]
    assert "--guidance 2.0 against 3.0" in comparison["caveat"]
    difference = comparison["slices"]["task, seen"]["act_acc"]["value"]
    assert difference == pytest.approx(first["value"] - second["value"])


def test_a_fallback_report_has_eval_model_s_verdicts_and_curves(report, fallback_file, film_task):
    found = report(models=[f"{fallback_file} --dtype fp32"], num_examples=32, **film_task)
    flags = {"model_file": fallback_file, "dtype": "fp32", "batchsize": 16, "num_examples": 32}
    expected = EvalModel.main(**flags, **film_task)
    for name in ("verdict_acc", "auroc", "ece"):
        value = part(found, name="task")["scores"][name]["value"]
        assert value == pytest.approx(expected[name].value(), abs=1e-4)
    assert found["systems"][0]["curves"]["refused"][-1][1] == 1
    answerable = part(found, name="task, answerable")["scores"]
    assert answerable["distinct-2"]["value"] == pytest.approx(expected["distinct-2+"].value())
    gold = [part(found, 1, f"task, {kind}")["scores"] for kind in ("answerable", "unanswerable")]
    assert [scores["refusal"]["value"] for scores in gold] == [0, 1]


def test_a_persona_report_has_no_grid(report, persona_task):
    found = report(metrics="sim,nli", datatype="test", **persona_task)
    assert list(found["systems"][0]["slices"]) == ["task, unseen"]
    scores = part(found, name="task, unseen")["scores"]
    assert scores["copy"]["value"] == 1
    assert {"persona_sim", "persona_nli"} < set(scores)


def test_ratings_alone_give_agreement(report, turns, write):
    rows = [
        turn | {"response": "anger " * (n % 2), "ratings": {"Fit": n % 2}}
        for n, turn in enumerate(turns[:12])
    ]
    found = report(ratings=write(rows), task=None, metrics="mae")["agreement"]["fit"]
    assert found["metrics"]["empty"]["kendall"] == pytest.approx(-1)
    assert found["metrics"]["act_mae"]["spearman"] > 0.8


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"history": ["Something else."]}, "row 3: the history is not the task's"),
        ({"attributes": {"emotion": "x"}}, "row 3: the attributes should be"),
        ({"response": None}, 'row 3: "response" should be'),
        ({"answerable_prob": 7}, 'row 3: "answerable_prob" should be'),
        ({"version": 2}, "row 3: it has format version 2"),
    ],
)
def test_a_replies_file_names_the_first_row_that_differs(report, turns, write, change, message):
    rows = [turn | {"response": "Hi."} for turn in turns]
    with pytest.raises(CdgError, match=message):
        report(replies=[write([*rows[:2], rows[2] | change, rows[3] | change, *rows[4:]])])


def test_a_short_replies_file_says_how_many_rows_would_be_right(report, turns, write):
    with pytest.raises(CdgError, match="has 5 rows and should have 54, or 72 with the grid"):
        report(replies=[write(turn | {"response": "Hi."} for turn in turns[:5])])


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium on the PATH")
def test_chromium_draws_the_page_and_markup_stays_text(report, turns, write, model_file, tmp_path):
    hostile = write((turn | {"response": MARKUP} for turn in turns), name="<b>.jsonl")
    report(models=[model_file], replies=[hostile])
    flags = "headless disable-gpu disable-quic no-first-run disable-background-networking "
    flags += "disable-component-update disable-sync dump-dom" + " no-sandbox" * (os.geteuid() == 0)
    command = ["chromium", *(f"--{flag}" for flag in flags.split()), f"--user-data-dir={tmp_path}"]
    page = (tmp_path / "out" / "report.html").as_uri()
    drawn = subprocess.check_output([*command, page], text=True, timeout=120)
    assert "&lt;script&gt;document.body.remove()" in drawn
    assert not any(tag in drawn for tag in ("<script", "<img", "<b>"))
    assert drawn.count("<circle") == 9
    assert "Flagged: repeats its replies" in drawn
