"""A study's design, forms, statistics and files, without Mephisto."""

import csv
import json
from collections import Counter, defaultdict
from pathlib import Path
from random import Random

import numpy as np
import pytest
from scipy import stats

from cdg_parlai import CdgError
from cdg_parlai.core.tables.writing import spreadsheet
from cdg_parlai.crowdsourcing import command, forms
from cdg_parlai.crowdsourcing.analysis import analyse
from cdg_parlai.crowdsourcing.command import Crowd
from cdg_parlai.crowdsourcing.ratings import ratings
from cdg_parlai.crowdsourcing.statistics import krippendorff_alpha
from cdg_parlai.crowdsourcing.study import Study
from cdg_parlai.reporting.tables import latex, markdown
from tests.studies import SYSTEMS, designed, preferred, rate, write_replies, write_systems


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_systems(12)


def crowd(*arguments):
    Crowd._run_args(list(arguments))


def rate_at_random(study, raters=4):
    random = Random(0)

    def choose(block):
        return block.expected or random.randint(1, len(block.prompts[0].options))

    for rater in range(raters):
        rate(study, str(rater), choose)


def test_agreement_equals_krippendorffs_worked_example():
    """Computing Krippendorff's Alpha-Reliability (2011), sections C and D, and A for two values."""
    observers = ["123321412...", "1233224125.3", ".3332342251.", "12332441251."]
    columns = zip(*observers, strict=True)
    units = [[int(value) for value in column if value != "."] for column in columns]
    assert krippendorff_alpha(units) == pytest.approx(0.815, abs=5e-4)
    binary = zip([0, 1, 0, 0, 0, 0, 0, 0, 1, 0], [1, 1, 1, 0, 0, 1, 0, 0, 0, 0], strict=True)
    assert krippendorff_alpha(binary) == pytest.approx(0.095, abs=5e-4)
    assert krippendorff_alpha([[2, 2], [2, 2], [1]]) is None


def test_means_intervals_and_differences_equal_scipys():
    rate_at_random(study := designed("likert"))
    values = defaultdict(lambda: defaultdict(list))
    for each in ratings(study, 0):
        if each.question == "fluency":
            values[each.system][each.item].append(each.value)
    first, second = (np.mean([values[s][i] for i in range(12)], axis=1) for s in SYSTEMS)
    scale = analyse(study, 0)["scales"]["fluency"]
    assert scale["systems"][SYSTEMS[0]]["mean"] == pytest.approx(first.mean())
    expected = stats.ttest_1samp(first, 0).confidence_interval()
    assert scale["systems"][SYSTEMS[0]]["interval"] == pytest.approx(expected)
    paired = stats.ttest_rel(first, second)
    assert scale["differences"][0]["p"] == pytest.approx(paired.pvalue)
    assert scale["differences"][0]["interval"] == pytest.approx(paired.confidence_interval())


def test_win_rates_follow_the_system_and_not_the_side():
    study = designed("pairwise")
    for rater in "abc":
        rate(study, rater)
    rate(study, "d", lambda block: block.expected or 3 - preferred(block.texts))
    sides = Counter(
        a.systems[0] for s in study.submissions.values() for a in s.answers if a.systems
    )
    assert min(sides[name] for name in SYSTEMS) > 12
    found = analyse(study, 0)["wins"][0]
    assert (found["system"], found["wins"], found["votes"]) == (SYSTEMS[0], 36, 48)
    assert found["p"] == pytest.approx(2 * stats.binom.sf(35, 48, 0.5))
    assert found["majority"] == {"wins": 12, "losses": 0, "p": pytest.approx(2 / 2**12)}


@pytest.mark.parametrize("protocol", ["likert", "pairwise"])
def test_a_rater_gets_each_item_once_in_an_order_of_their_own_with_a_check_a_page(protocol):
    study = designed(protocol)
    pages = {r: [forms.blocks(study, n, r) for n in range(len(study.pages))] for r in "ab"}
    shown = Counter(t for page in pages["a"] for b in page if not b.expected for t in b.texts)
    assert len(shown) == 24 == sum(shown.values())
    assert [sum(bool(block.expected) for block in page) for page in pages["a"]] == [1, 1, 1]
    assert pages["a"] != pages["b"]
    assert pages["a"][0] == forms.blocks(designed(protocol), 0, "a")
    assert designed(protocol, "--seed", "1").items != study.items


def test_a_shared_reply_is_rated_once_for_both_and_makes_no_pair(capsys):
    rows = write_replies("same.jsonl", "poor", 12)
    rows[0]["response"] = "good"
    Path("same.jsonl").write_text("\n".join(map(json.dumps, reversed(rows))))
    systems = ["same.jsonl", SYSTEMS[1]]
    rate(study := designed("likert", systems=systems), "a")
    assert sum(not a.expected for s in study.submissions.values() for a in s.answers) == 13
    assert [m["count"] for m in analyse(study, 0)["scales"]["fluency"]["systems"].values()] == [
        12
    ] * 2
    assert len(designed("pairwise", systems=systems).items) == 1
    assert "11 examples are left out" in capsys.readouterr().out


def test_a_careless_rater_is_named_and_left_out_but_stays_in_the_files(capsys):
    study = designed("likert")
    rate(study, "careful")
    rate(study, "@careless", lambda block: 1 + (block.expected or 1) % 3)
    crowd("analyse")
    assert "| @careless | 3 of 3 |" in capsys.readouterr().out
    assert "| alpha_system.jsonl | 3.00 (3.00 to 3.00)" in Path("study/table.md").read_text()
    rows = list(map(json.loads, Path("study/ratings.jsonl").read_text().splitlines()))
    assert Counter((r["version"], r["is_kept"]) for r in rows) == {(1, True): 72, (1, False): 72}
    with Path("study/ratings.csv").open(encoding="utf-8-sig", newline="") as file:
        cells = list(csv.DictReader(file))
    assert {row["rater"] for row in cells} == {"careful", "'@careless"}
    assert {row["response"][:4] for row in cells} == {"'=go", "poor"}
    crowd("analyse", "--failed-share", "1")
    assert "Raters who count: 2" in capsys.readouterr().out


def test_a_cell_stays_text_in_every_table():
    rows = [["a"], ["=1"], ["+1"], ["-1"], [" @x"], [-1], ["<b>|\n&_\\"]]
    assert spreadsheet(rows).replace('"', "").split("\r\n")[1:6] == [
        "'=1",
        "'+1",
        "'-1",
        "' @x",
        "-1",
    ]
    assert markdown(rows).splitlines()[-1] == r"| \<b>\| &_\\ |"
    assert r"\textless{}b\textgreater{}\textbar{} \&\_\textbackslash{} \\" in latex(rows)


def test_a_small_study_s_intervals_stay_on_the_scale():
    write_systems(2)
    study = designed("likert")

    def extremes(block):
        is_top = (block.item == 0) == ("good" in block.texts[0])
        return [block.expected or (len(each.options) if is_top else 1) for each in block.prompts]

    study.record(0, "a", [each.answered(extremes(each)) for each in forms.blocks(study, 0, "a")])
    crowd("analyse")
    table = Path("study/table.md").read_text()
    assert "| beta_system.jsonl | 2.00 (1.00 to 3.00) | 3.00 (1.00 to 5.00) |" in table
    assert "| emotion control | 0.00 (-2.00 to 2.00) |" in table
    assert "| fluency | 0.00 (-4.00 to 4.00) |" in table


def test_a_submission_on_disk_is_never_replaced():
    study, stale = designed("likert"), Study.open(Path("study"))
    rate(study, "a")
    rate(stale, "a", lambda block: 2)
    assert Study.open(Path("study")).submissions == study.submissions == stale.submissions


def test_help_ends_well(capsys):
    with pytest.raises(SystemExit) as exited:
        crowd("--help")
    assert exited.value.code == 0
    assert "--public-url" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["pairwise", "--replies", SYSTEMS[0]], "at least 2"),
        (["chat", "--replies", *SYSTEMS], "cannot chat"),
        (["likert", "--replies", *SYSTEMS, "--raters", "0"], "--raters is 0"),
        (["likert", "--replies", *SYSTEMS, "--study", SYSTEMS[0]], "is a file"),
        (["likert", "--replies", *SYSTEMS, "--public-url", "http://a.test"], "like https://"),
        (["likert", "--replies", *SYSTEMS, "--public-url", "https://a.test/?b"], "no query"),
        (["--study", "study"], "name a protocol"),
        (["--study", "none", "analyse"], "holds no study.json"),
    ],
)
def test_bad_flags_are_named(arguments, message):
    with pytest.raises(CdgError, match=message):
        crowd(*arguments)


def test_systems_that_cover_different_examples_are_refused():
    write_replies("short.jsonl", "poor", 11)
    with pytest.raises(CdgError, match=r"short.jsonl lacks 1 .*Tell me thing 11"):
        designed("likert", systems=[SYSTEMS[0], "short.jsonl"])


def test_a_missing_extra_says_what_to_do(monkeypatch):
    monkeypatch.setattr(command, "_EXTRA", ["no_such_package"])
    with pytest.raises(CdgError, match="run make crowd"):
        crowd("likert", "--replies", *SYSTEMS)


def test_a_later_or_damaged_study_is_named():
    designed("likert")
    file = Path("study/study.json")
    file.write_text(file.read_text().replace('"version": 2', '"version": 3'))
    with pytest.raises(CdgError, match="version 3"):
        crowd("analyse")
    for text in ("{", "[]", '{"format": "cdg_parlai study", "version": 2}'):
        file.write_text(text)
        with pytest.raises(CdgError, match=r"study\.json is damaged"):
            crowd("analyse")
