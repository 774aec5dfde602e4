"""Training files read as Excel, OpenAI, Alpaca, ShareGPT and TRL show them."""

import datetime
import json

import openpyxl
import pytest

from cdg_parlai import CdgError
from tests.tables import HEADER, ROWS, lines, read, save


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def workbook(*rows, change=lambda sheet: None):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    change(book.active)
    book.save("chats.xlsx")
    return "chats.xlsx"


def test_a_hidden_sheet_is_left_out_and_a_merged_cell_labels_all_its_rows():
    def change(sheet):
        sheet.merge_cells("C2:C3")
        sheet.parent.copy_worksheet(sheet).sheet_state = "veryHidden"

    file = workbook(
        HEADER, ["Hi._x000D_\nIn?", "Yes._x000D_Soon.", "warm"], ROWS[1][:2], change=change
    )
    warm = {"tone": "warm"}
    assert read(file) == [(("Hi.", "In?"), "Yes. Soon.", warm), (("Why?",), "It rained.", warm)]


@pytest.mark.parametrize(
    ("value", "code", "expected"),
    [
        (0.15, "0%", "15%"),
        (0.125, "0.0%", "12.5%"),
        (8.5, '"£"#,##0.00', "£8.50"),
        (8.5, "[$£-809]#,##0.00;[Red]\\-[$£-809]#,##0.00", "£8.50"),
        (1234.5, '#,##0.00\\ "€"', "1,234.50 €"),
        (-8.5, '_("$"* #,##0.00_);_("$"* \\(#,##0.00\\);_("$"* "-"??_)', "$(8.50)"),
        (-2.5, "0", "-3"),
        (0, '_-"£"* #,##0.00_-;\\-"£"* #,##0.00_-;_-"£"* "-"??_-', "£0.00"),
        (501, "00000", "00501"),
        (5551234, "000\\-0000", "555-1234"),
        (0.1 + 0.2, "General", "0.3"),
        (1500, '0.0,"k"', "1.5k"),
        (datetime.datetime(2026, 5, 1), "d/m/yy", "2026-05-01"),
        (datetime.time(9, 30), "h:mm", "09:30"),
    ],
)
def test_a_number_reads_as_its_cell_shows_it(value, code, expected):
    def change(sheet):
        sheet["B2"].number_format = code

    assert read(workbook(HEADER[:2], ["How much?", value], change=change))[0][1] == expected


@pytest.mark.parametrize(
    ("row", "message"),
    [
        (["Why?", "#N/A", "dry"], r'row 3: cell B3 \("response"\) holds the error #N/A'),
        (["Why?", "So.", "#REF!"], r'cell C3 \("tone"\) holds the error #REF!'),
        (["Why?", "So.", "=C2"], "cell C3 .* holds a formula with no stored value"),
    ],
)
def test_a_failed_formula_is_an_error_with_its_cell(row, message):
    with pytest.raises(CdgError, match=message):
        read(workbook(HEADER, ROWS[0], row))


@pytest.mark.parametrize(
    "rows",
    [
        [['"Late" again?', "Sorry."], ["Why?", '"Rain"']],
        [['"Late', "Sorry."], ['Is it 5"', "Yes."]],
        [["Why?", '"Rain'], ["Size?", 'It is 5"']],
    ],
)
def test_in_a_tsv_with_no_quoting_a_quote_is_text(rows):
    file = save("\n".join(map("\t".join, [HEADER[:2], *rows])), "chats.tsv")
    assert [[*history, response] for history, response, _ in read(file)] == rows


def said(*texts, **last):
    turns = [{"role": ("user", "assistant")[at % 2], "content": x} for at, x in enumerate(texts)]
    return [*turns[:-1], turns[-1] | last]


CHAT = ("Hi.", "Go away.", "Is it in? Blue", "Yes.")
TOOLS = {"tools": [{"type": "function"}], "parallel_tool_calls": False}
LAYOUTS = {
    "OpenAI": {"messages": said(*CHAT[:2], weight=0) + said(*CHAT[2:], weight=1), **TOOLS},
    "Alpaca": {
        "instruction": "Is it in?",
        "input": "Blue",
        "output": "Yes.",
        "history": [CHAT[:2]],
        "system": "Be brief.",
        "text": "### Instruction",
    },
    "ShareGPT": {
        "tools": "[]",
        "conversations": [
            {"from": "system", "value": "Be brief."},
            {"from": "human", "value": CHAT[0]},
            {"from": "gpt", "value": CHAT[1], "weight": 0},
            {"from": "human", "value": CHAT[2]},
            {"from": "function_call", "value": "{}"},
            {"from": "gpt", "value": CHAT[3]},
        ],
    },
    "TRL": {"prompt": said(*CHAT[:3]), "completion": said(*CHAT)[3:], "label": True},
}


@pytest.mark.parametrize("name", LAYOUTS)
@pytest.mark.parametrize("is_list", [False, True])
def test_another_tool_s_file_gives_the_replies_that_it_would_learn(name, is_list):
    row = LAYOUTS[name] | {"tone": "dry"}
    file = save(json.dumps([row], indent=2), "chats.json") if is_list else lines(row)
    assert read(file) == [(CHAT[:3], "Yes.", {"tone": "dry"})]


def test_a_prompt_and_an_instruction_are_one_turn_in_a_table_too():
    expected = [(("Is it in? Blue",), "Yes.", {})]
    assert read(save("instruction,input,output\nIs it in?,Blue,Yes.")) == expected
    assert read(save('prompt,completion\n"Is it in?\nBlue", Yes.')) == expected
    good, bad = ({"prompt": "Is it in? Blue", "completion": x} for x in ("Yes.", "Go away."))
    assert read(lines(good | {"label": True}, bad | {"label": False})) == expected
