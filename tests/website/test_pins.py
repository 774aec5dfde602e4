"""Pinned answers, hand-offs and the release test."""

import csv

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cdg_parlai import CdgError
from cdg_parlai.core.exchange import Request
from cdg_parlai.replying.courtesy import REFUSAL
from cdg_parlai.replying.load import with_documents
from cdg_parlai.replying.pins import Pin, PinSheet
from cdg_parlai.serving.check import Check

SHEET = """question,answer,hand_off
What do you charge for post?,It is free in May.,
Do you sell bicycles?,"No, only plants.",
My battery is smoking,Stop riding.,yes
I will sue the shop,,yes
"""


@pytest.fixture
def sheet(tmp_path):
    (path := tmp_path / "help.pins.csv").write_text(SHEET)
    return path


def test_each_turn_of_a_batch_gets_its_pin_its_hand_off_or_its_page(bot, sheet):
    expected = {
        "what do you charge for POST": ("It is free in May.", True, None),
        "Tell me your charge for post": ("It is free in May.", True, None),
        "Will you sell me bicycles?": ("Do you sell bicycles?\nNo, only plants.", True, None),
        "When do you shut?": ("At six we shut.", False, None),
        "My battery is smoking, when do you shut?": ("Stop riding.\nRing us.", False, "topic"),
        "So I will sue your shop.": (
            "A person should help you with this.\nRing us.",
            False,
            "topic",
        ),
        "Can I talk to a human?": ("Of course.\nRing us.", False, "person"),
        "How heavy is the spare battery?": (f"{REFUSAL}\nRing us.", False, "refusal"),
    }
    replies = bot(contact="Ring us.").reply(list(map(Request.of, expected)))
    assert [(each.text, each.pinned, each.hand_off) for each in replies] == [*expected.values()]
    assert replies[4].verdict["hand_off"] == "topic"


def test_a_loose_pin_gives_way_to_a_page_but_not_to_a_refusal(bot, sheet):
    sheet.write_text("question,answer\nWhen is the shuffle?,On Monday.")
    own = bot()
    own.preempt._cosines = lambda *_: np.ones((1, 1))
    replies = own.reply([Request.of("When do you shut"), Request.of("When is the shunt")])
    assert [each.text for each in replies] == ["At six we shut.", "On Monday."]


def test_other_documents_bring_their_own_pins(bot, sheet, tmp_path):
    (tmp_path / "toys.md").write_text("We have toy bicycles.")
    (tmp_path / "toys.md.pins.csv").write_text("question,answer\nAny kites?,Red ones.")
    other = with_documents(bot(), str(tmp_path / "toys.md"))
    replies = other.reply([Request.of("Do you sell bicycles?"), Request.of("Any kites?")])
    assert [each.text for each in replies] == ["We have toy bicycles.", "Red ones."]


def test_a_turn_with_its_own_knowledge_gets_no_pin(bot, sheet):
    asked = Request.of("Do you sell bicycles?", knowledge="We have red bicycles.")
    assert bot().reply([asked])[0].text == "We have red bicycles."


def test_an_edit_is_live_and_a_broken_one_leaves_the_last_good_pins(sheet):
    pins = PinSheet(sheet)
    sheet.write_text("Our pins\n\nAnswer;Hand-off;QUESTION\nFine.;;Well?\n;;\n;Y;Fire\n")
    good = (Pin("Well?", "Fine."), Pin("Fire", "", True))
    assert (pins.pins(), pins.problem) == (good, "")
    sheet.write_text("question,answer\nWell?,\n")
    assert pins.pins() == good
    assert 'row 2: "answer" is empty' in pins.problem
    with pytest.raises(CdgError, match="row 2"):
        pins.put(Pin("New?", "Yes."))
    sheet.unlink()
    assert pins.pins() == ()


def test_a_new_pin_keeps_the_owner_s_title_and_columns(sheet):
    sheet.write_text("Our pins\nNote;Question;Answer\nfrom Ada;Post?;£4\n;Hours?;Six\n", "utf-8")
    PinSheet(sheet).put(Pin("hours?", "Seven"))
    assert list(csv.reader(sheet.read_text("utf-8-sig").splitlines())) == [
        ["Our pins"],
        ["Note", "Question", "Answer", "hand_off", "version"],
        ["from Ada", "Post?", "£4", "", ""],
        ["", "hours?", "Seven", "", "1"],
    ]


CELLS = st.text("='+-@\";,\t|\n aé#", min_size=1, max_size=8).map(str.strip).filter(bool)


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.lists(st.tuples(CELLS, CELLS), max_size=3, unique_by=lambda row: tuple(row[0].split())))
def test_any_pin_comes_back_as_it_was_and_is_no_formula(tmp_path_factory, rows):
    sheet = PinSheet(tmp_path_factory.mktemp("pins") / "pins.csv")
    for row in [*rows, ("gone", "soon")]:
        sheet.put(Pin(*row))
    sheet.remove("Gone")
    assert sheet.pins() == tuple(Pin(*row) for row in rows)
    with sheet.path.open(encoding="utf-8-sig", newline="") as file:
        assert not any(cell.startswith((*"=+-@",)) for row in csv.reader(file) for cell in row)


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("help/pins.csv", SHEET, "would be read as a document"),
        ("pins.txt", SHEET, "should be a .csv file"),
        ("pins.csv", "question,answer,version\nA?,B.,2", "row 2: it is in version 2"),
        ("pins.csv", "question,hand_off\nA?,perhaps", "should be yes or no"),
    ],
)
def test_a_bad_sheet_is_refused_at_the_start(bot, tmp_path, name, text, message):
    (tmp_path / name).write_text(text)
    with pytest.raises(CdgError, match=message):
        bot(pins=str(tmp_path / name))


def test_check_names_each_row_that_fails_and_exits_with_1(fallback_file, pages, sheet, capsys):
    rows = ["Question;Expected fact;Expected file", "When do you shut?;six;shut"]
    rows += ["Do you sell bicycles?;plants;", "Shut when?;seven;", "Six?;;", "Zebras?;;post.md"]
    (questions := pages.parent / "questions.csv").write_text("\n".join(rows))
    flags = {"model_file": fallback_file, "knowledge_file": str(pages), "quote": True}
    flags |= {"questions": str(questions), "answerable_threshold": 0.0}
    with pytest.raises(SystemExit, match="1"):
        Check.main(**flags)
    said = capsys.readouterr().out
    assert f'{questions}, row 4: Shut when?\n  Expected "seven", and got another answer' in said
    assert "row 5: Six?\n  Expected a refusal, and got an answer from shut.md." in said
    assert "row 6: Zebras?\n  Expected an answer from post.md, and got a refusal." in said
    assert said.endswith("2 of 5 questions passed.\n")
    questions.write_text("\n".join(rows[:3]))
    Check.main(**flags)
    assert capsys.readouterr().out.endswith("2 of 2 questions passed.\n")
