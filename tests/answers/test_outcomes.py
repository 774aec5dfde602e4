"""Answers are marked against the fact or the file that a sheet expects."""

import json
import shlex
from pathlib import Path

import pytest
from parlai.core.agents import Agent
from parlai.core.params import ParlaiParser
from parlai.core.worlds import create_task

from cdg_parlai.evaluation.outcomes import outcome
from cdg_parlai.evaluation.replies import Question, Reply
from cdg_parlai.reporting.command import Report

SHEET = """\
Question;Expected fact;Expected file
Post?;£4 | four pounds;
Hours?;;Hours
Phone?;0123;
Parking?;free;
Roses?;;
Lilies?;;
"""
SAID = {
    "Post?": ("It is four pounds.", True, None),
    "Hours?": ("Nine to five.", True, {"file": "shop/hours.md"}),
    "Phone?": ("Ring 0999.", True, None),
    "Parking?": ("No idea.", False, None),
    "Roses?": ("No idea.", False, None),
    "Lilies?": ("Yes!", True, None),
}
COUNTS = {"right": 2, "wrong": 1, "needlessly_refused": 1, "rightly_refused": 1, "invented": 1}
TASK = shlex.split("-t cdg_parlai:from_file --cdg-file sheet.csv --cdg-split none -dt test")


@pytest.fixture(autouse=True)
def sheet(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("sheet.csv").write_text(SHEET, encoding="utf-8")


def said(turn):
    return dict(zip(("text", "answerable", "source"), SAID[turn], strict=True))


@pytest.mark.parametrize(
    ("facts", "files", "text", "file", "expected"),
    [
        (["£25"], [], "It is £25.", None, "right"),
        (["£25"], [], "It is £251.", None, "wrong"),
        (["£25"], [], "It is £25.50.", None, "wrong"),
        (["5 days"], [], "In 15 days.", None, "wrong"),
        (["no"], [], "I know.", None, "wrong"),
        (["can't  go"], [], "You CAN’T\ngo.", None, "right"),
        (["£25"], ["a.md"], "It is £25.", "b.md", "wrong"),
        (["£25"], ["a.md"], "It is £25.", None, "right"),
        ([], ["a.md"], "It is £25.", None, "wrong"),
        ([], ["a.md"], "It is £25.", "ba.md", "wrong"),
        (["£25"], [], "I don't know.", None, "needlessly_refused"),
    ],
)
def test_an_answer_is_right_if_it_holds_the_fact_and_cites_the_file(
    facts, files, text, file, expected
):
    question = Question(("?",), answerable=True, expected_fact=(*facts,), expected_file=(*files,))
    assert outcome(Reply(question, text, file=file)) == expected


def test_a_task_counts_them_for_any_agent():
    class Scripted(Agent):
        def act(self):
            return said(self.observation["text"])

    opt = ParlaiParser().parse_args(TASK)
    world = create_task(opt, Scripted(opt))
    while not world.epoch_done():
        world.parley()
    assert {name: world.report()[name].value() for name in COUNTS} == COUNTS


def test_the_report_counts_them_alike(capsys):
    flags = [*TASK, "--metrics", "", "--out", "out"]
    Report.main(*flags)
    rows = [json.loads(line) for line in Path("out/turns.jsonl").read_text().splitlines()]
    filled = (
        row | said(*row["history"]) | {"response": SAID[row["history"][0]][0]} for row in rows
    )
    Path("said.jsonl").write_text("\n".join(map(json.dumps, filled)))
    Report.main(*flags, "--replies", "said.jsonl")
    ours, gold, _ = json.loads(Path("out/report.json").read_bytes())["systems"]
    assert ours["slices"]["task"]["outcomes"] == COUNTS
    assert gold["slices"]["task"]["outcomes"]["right"] == 4
    assert "2 right, 1 wrong, 1 needlessly_refused" in capsys.readouterr().out
