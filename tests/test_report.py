"""`cdg-parlai report`."""

import json
from functools import partial
from itertools import combinations

import pytest
from parlai.scripts.eval_model import EvalModel

from cdg_parlai import CdgError
from cdg_parlai.engine.checkpoint import Checkpoint
from cdg_parlai.reporting import labels
from cdg_parlai.reporting.columns import Column
from cdg_parlai.reporting.command import Report
from cdg_parlai.reporting.models import Model
from cdg_parlai.reporting.pooling import pool
from cdg_parlai.reporting.standings import standing
from tests.accessibility import faults

MARKUP = '<img src=x onerror="document.title=1"><script>document.body.remove()</script>'


@pytest.fixture
def report(tmp_path, judges, backbones):
    def run(**flags):
        defaults = {"task": "cdg_parlai:sample", "out": str(tmp_path / "out"), "grid_contexts": 2}
        settings = defaults | judges | {"language_model": backbones["llama"]} | flags
        return Report.main(**{key: value for key, value in settings.items() if value is not None})

    return run


@pytest.fixture(scope="module")
def turns(tmp_path_factory):
    out = tmp_path_factory.mktemp("turns")
    Report.main(
        task="cdg_parlai:sample", out=str(out), grid_contexts=2, metrics="", baselines=False
    )
    return list(map(json.loads, (out / "turns.jsonl").read_text().splitlines()))


@pytest.fixture
def write(tmp_path):
    def run(rows, name="replies.jsonl"):
        (tmp_path / name).write_text("".join(json.dumps(row) + "\n" for row in rows))
        return str(tmp_path / name)

    return run


def part(found, system=0, name="task, seen"):
    return found["systems"][system]["slices"][name]


def test_the_report_and_eval_model_give_the_same_numbers(report, judges, model_file):
    found = report(
        models=[f"{model_file} --dtype fp32"], task=None, metrics="control,cost", baselines=False
    )
    flags = {"task": "cdg_parlai:sample", "metrics": "control", "dtype": "fp32"}
    expected = EvalModel.main(model_file=model_file, batchsize=16, **flags, **judges)
    scores = part(found)["scores"]
    for name in ("f1", "bleu-1", "bleu-4", "emotion_acc", "act_macro_acc", "emotion_mae"):
        assert scores[name]["value"] == pytest.approx(expected[name].value(), abs=1e-4)
    weights = sum(each.numel() for each in Checkpoint.load(model_file).weights.values())
    assert scores["trained_weights"]["value"] == weights / 1e6
    assert found["systems"][0]["training"]["seed"] == 42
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
    row = found["rows"][0]["slices"]["task, seen"]
    assert row["flags"]["echo"].endswith("100.0%; allowed: at most 10%)")
    assert [row["scores"][name]["is_void"] for name in ("act_acc", "bleu-1")] == [True, False]
    assert found["columns"][0]["finding"].startswith("No score counts: all are flagged.")
    little = part(found, 2, "grid, seen")  # of two contexts
    assert (little["is_enough"], little["failed_guards"]) == (False, {})
    assert not any("interval" in each for each in little["scores"].values())
    assert not any(
        "interval" in each for each in found["comparisons"][0]["slices"]["grid, seen"].values()
    )
    assert (found["columns"][-1]["against"], found["columns"][-1]["leaders"]) == ({}, [])


def test_empty_replies_are_misses(report, turns, write):
    summary = part(
        report(
            replies=[write(turn | {"response": " "} for turn in turns)],
            metrics="judge,mae",
            baselines=False,
        )
    )
    assert summary["count"] == 54
    assert {summary["scores"][name]["value"] for name in ("act_acc", "act_mae", "f1")} == {0}
    assert "empty" in summary["failed_guards"]


def test_an_interrupted_report_generates_only_what_is_missing(
    report, model_file, tmp_path, monkeypatch
):
    report = partial(report, num_examples=20, grid_contexts=0)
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
    found = report(
        models=[model_file, f"{model_file} --guidance 3"],
        metrics="judge",
        num_examples=20,
        grid_contexts=0,
    )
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
    for name in ("verdict_acc", "auroc", "ece", "recall+", "precision-", "f1+", "f1-"):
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


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ({"names": ["a", "b"]}, "--names has 2 names, for 1 --models and --replies"),
        ({"names": ["gold replies"]}, "should name each system once"),
        ({"against": "b"}, "--against b is no row"),
        ({"columns": ["gird/act_acc"]}, 'there is no column "gird/act_acc"'),
    ],
)
def test_a_bad_name_or_column_is_refused_at_once(report, flags, message):
    with pytest.raises(CdgError, match=message):
        report(replies=["unread.jsonl"], **flags)


def test_the_table_says_who_is_ahead_and_a_twin_is_not(report, write, tmp_path):
    report(metrics="", grid_contexts=0)
    rows = list(map(json.loads, (tmp_path / "out" / "scores.jsonl").read_text().splitlines()))
    gold = [row for row in rows if row["system"] == "gold replies"]
    halves = [row | {"response": row["response"][: len(row["response"]) // 2]} for row in gold]
    files = [write(halves, "a"), write(halves, "b"), write(gold, "c")]
    names = ["Half", "=Twin", "Whole_1"]
    found = report(replies=files, names=names, columns=["B=bleu-1"], metrics="", grid_contexts=0)
    (column,) = found["columns"]
    assert (
        column["finding"]
        == "“Whole_1” is ahead of “Half”, “=Twin” and a constant reply, beyond chance."
    )
    assert (column["against"]["=Twin"]["corrected_p"], found["against"]) == (1, "Half")
    tables = {
        kind: (tmp_path / "out" / f"table.{kind}").read_text() for kind in ("tex", "md", "csv")
    }
    assert "Whole\\_1 & $\\mathbf{100.0}^{*}$ \\\\\n" in tables["tex"]
    assert "| Whole_1 | **100.0**\\* |" in tables["md"]
    assert """"'=Twin","B","task, seen","bleu-1",1,""" in tables["csv"]


def test_a_flagged_system_does_not_lead_and_is_named_if_it_would_have():
    def run(name, value, **failed):
        scores = {"act_acc": {"value": value}, "echo": {"value": len(failed)}}
        summary = {"count": 30, "scores": scores, "failed_guards": failed}
        return {"name": name, "is_baseline": False, "slices": {"task": summary}}

    rows = pool([run("A", 0.5), run("B", 0.9, echo=""), run("C", 0.1, echo=""), run("D", 0.4)], [])
    found = standing(Column.parse("act_acc"), rows, "A")
    assert found["leaders"] == ["A"]
    assert found["finding"] == (
        "“A” is ahead of “D”, untested. Better still, but flagged and so void: “B”."
    )


@pytest.mark.parametrize("spread", [0, 1])
def test_no_label_of_a_crowded_map_covers_another(spread):
    points = [[0, 0], [9, 9], *([4 + spread * n / 99, 4] for n in range(22))]
    boxes = [each.box for each in labels.placed(points, ["happiness + commissive"] * 24)]
    for a, b in combinations(boxes, 2):
        assert min(a[2], b[2]) <= max(a[0], b[0]) or min(a[3], b[3]) <= max(a[1], b[1])
    assert all(box[0] >= 0 and box[2] <= labels.WIDTH for box in boxes)


def test_the_page_reads_on_a_phone_filters_sorts_and_keeps_markup_as_text(
    report, turns, write, model_file, tmp_path, visit
):
    said = [turn | {"response": f"{MARKUP} No. {n}."} for n, turn in enumerate(turns)]
    said[30]["response"] = "Is it you and me?"
    model = f"{model_file} --label-truncate 4"
    found = report(models=[model], replies=[write(said)], names=["Ours", "<b>"], metrics="judge")
    page = visit((tmp_path / "out" / "report.html").as_uri(), width=360)
    assert page.locator("#findings").bounding_box()["y"] < 350
    assert page.locator("dd", has_text=found["columns"][0]["finding"]).first.is_visible()
    assert faults(page) == []
    assert (page.title(), page.locator("img").count()) == ("cdg_parlai report", 0)
    assert page.locator("circle").count() == 9

    table = page.get_by_role("group", name="Scores")
    assert table.evaluate("box => (box.scrollLeft = 999, box.scrollLeft)") > 0
    assert table.get_by_role("rowheader", name="Ours").bounding_box()["x"] > 0
    cards = page.locator("article")
    replies = cards.first.locator(".replies > div")
    assert replies.locator("> small").all_inner_texts() == ["Ours", "<b>", "gold replies"]
    assert MARKUP in replies.nth(1).inner_text()

    page.get_by_label("Search").fill("no. 41.")
    assert (cards.count(), cards.locator("b").inner_text()) == (1, turns[41]["history"][-1])
    page.get_by_label("Search").fill("")
    page.get_by_label("Slice").select_option("grid, seen")
    page.get_by_label("Asked for").select_option("act: question")
    assert page.get_by_role("status").inner_text().startswith("6 of 72 turns match")
    page.reload()
    for name, choice in (("order", "Highest first"), ("score", "Word F1"), ("system", "<b>")):
        page.locator(f"[name={name}]").select_option(choice)
    rows = map(json.loads, (tmp_path / "out" / "scores.jsonl").read_text().splitlines())
    best = max(row["scores"].get("f1", 0) for row in rows if row["system"] == "<b>")
    assert best > 0
    assert f"Word F1: {100 * round(best, 3):.1f}" in replies.nth(1).inner_text()
