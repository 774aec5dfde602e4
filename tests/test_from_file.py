"""Users' tables and chat logs, as they really save them."""

import csv
import datetime
import io
import json
from pathlib import Path

import openpyxl
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from parlai.core.params import ParlaiParser
from parlai.core.teachers import create_task_agent_from_taskname

from cdg_parlai import CdgError
from cdg_parlai.core.tables.records import read_records
from cdg_parlai.tasks.own import loading

EXAMPLES = Path(__file__).parents[1] / "examples"
SUPPORT = EXAMPLES / "support.csv"
HEADER = ["history", "response", "tone"]
ROWS = [["Hi.\nIs it in?", 'Yes; "soon", José.', "warm"], ["Why?", "It rained.", "dry"]]
CLEAN = [
    (("Hi.", "Is it in?"), 'Yes; "soon", José.', {"tone": "warm"}),
    (("Why?",), "It rained.", {"tone": "dry"}),
]


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def options(file, **flags):
    return ParlaiParser().parse_kwargs(task="cdg_parlai:from_file", cdg_file=str(file), **flags)


def folds(file, **flags):
    loading._load.cache_clear()
    return loading.load(options(file, **flags))


def read(file, **flags):
    examples = folds(file, cdg_split="none", **flags)["train"]
    return [(each.history, each.response, each.attributes) for each in examples]


def table(rows, **dialect):
    text = io.StringIO()
    csv.writer(text, **{"lineterminator": "\n"} | dialect).writerows(rows)
    return text.getvalue()


def save(content, name="chats.csv"):
    Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return name


def lines(*rows):
    return save("\n".join(map(json.dumps, rows)), "chats.jsonl")


SAVED = {
    "clean": table([HEADER, *ROWS]),
    "semicolons": table([HEADER, *ROWS], delimiter=";"),
    "tabs": table([HEADER, *ROWS], delimiter="\t"),
    "byte-order mark": "\ufeff" + table([HEADER, *ROWS]),
    "CRLF": table([HEADER, *ROWS]).replace("\n", "\r\n"),
    "spaces": "\n".join(
        ", ".join('"' + cell.replace('"', '""') + '"' for cell in row) for row in [HEADER, *ROWS]
    ),
    "letter case": table([map(str.upper, HEADER), *([*row[:2], row[2].title()] for row in ROWS)]),
    "title": table([["Replies, as of May"], [], HEADER, *ROWS], delimiter=";"),
    "empty rows": table([HEADER, ["", "", ""], ROWS[0], [], ROWS[1], [" "]]),
    "trailing separator": table([*row, ""] for row in [HEADER, *ROWS]),
    "two files joined": table([HEADER, ROWS[0], HEADER, ROWS[1]]),
    "other usual headers": table([["Question", "Answer", "tone"], *ROWS]),
}


@pytest.mark.parametrize("way", SAVED)
def test_a_table_reads_alike_however_it_was_saved(way):
    assert read(save(SAVED[way])) == CLEAN


@pytest.mark.parametrize(
    ("usual", "typed", "is_same"),
    [
        ("warm", "Warm.", True),
        ("warm", "\uff57arm", True),
        ("2", "2.0", True),
        ("2.0", "2", True),
        ("2", "20", False),
        ("2.1", "2.10", False),
    ],
)
def test_a_value_takes_its_commonest_spelling(usual, typed, is_same):
    rows = [["Why?", "It rained.", tone] for tone in (typed, usual, usual)]
    found = [attributes["tone"] for *_, attributes in read(save(table([HEADER, *rows])))]
    assert found == [usual if is_same else typed, usual, usual]


@settings(max_examples=60, derandomize=True, deadline=None)
@given(
    st.lists(st.tuples(*[st.text('ab ,;\t|"\n', max_size=8)] * 2), min_size=1, max_size=5),
    st.sampled_from(",;\t|"),
)
def test_any_cells_survive_any_separator(tmp_path_factory, rows, separator):
    file = tmp_path_factory.mktemp("table") / "chats.csv"
    rows = [["x" + first, second] for first, second in rows]
    # With tabs inside its cells too, a quoted TSV can look like one with no quoting.
    assume(separator != "\t" or not any("\t" in "".join(row) for row in rows))
    file.write_text(table([["history", "response"], *rows], delimiter=separator))
    found = [list(each.fields.values()) for each in read_records("", str(file), ["response"])]
    assert found == [[cell.strip() for cell in row] for row in rows]


def test_a_workbook_reads_like_a_table_and_names_what_it_leaves_out(warnings):
    book = openpyxl.Workbook()
    book.active.append(["How to fill this in"])
    sheet = book.create_sheet("Replies")
    for row in [["Support replies"], [], [*HEADER, "sent", "Ticket ID"]]:
        sheet.append(row)
    sheet.append([*ROWS[0], datetime.date(2024, 5, 1), 7])
    sheet.append(ROWS[1])
    book.save("chats.xlsx")
    assert read("chats.xlsx") == CLEAN
    for notice in ('sheet "Sheet" is left out', '"sent" is left out', '"ticket id" is left out'):
        assert any(notice in each for each in warnings)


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


def test_json_lines_may_nest_their_attributes_or_not():
    first = {"history": CLEAN[0][0], "response": ROWS[0][1], "attributes": {"Tone": "Warm"}}
    assert read(lines(first, dict(zip(HEADER, ROWS[1], strict=True)))) == CLEAN


def test_a_chat_log_gives_each_of_the_assistants_replies():
    messages = [
        {"role": "system", "content": "Be brief."},
        {"role": "user", "content": "Hi."},
        {"role": "user", "content": [{"type": "text", "text": "Open?"}]},
        {"role": "assistant", "content": "Yes."},
        {"role": "user", "content": "Late?"},
        {"role": "assistant", "content": "No.", "attributes": {"tone": "dry"}},
    ]
    assert read(lines({"messages": messages, "tone": "warm"})) == [
        (("Hi. Open?",), "Yes.", {"tone": "warm"}),
        (("Hi. Open?", "Yes.", "Late?"), "No.", {"tone": "dry"}),
    ]


def test_flags_name_the_columns():
    file = save(table([["Customer", "Agent", "tone", "team"], *([*row, "a"] for row in ROWS)]))
    flags = {"cdg_history_column": "customer", "cdg_response_column": "AGENT"}
    assert read(file, cdg_attribute_columns="Tone", **flags) == CLEAN


def test_a_persona_column_holds_sentences():
    file = save("history,response,persona\nHi.,Hello.,I ski. | I bake.\n")
    assert read(file)[0][2] == {"persona": ("I ski.", "I bake.")}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("history,response\nHi.,Hello.\n\nWhy?,\n", 'chats.csv, row 4: "response" is empty'),
        ("history,response\nHi.,Hello, you.\n", "row 2 has 3 cells, and the header names 2"),
        ("history,response,tone\nHi.,Hello.\n", "row 2 has 2 cells, and the header names 3"),
        ('history,response\nHi.,"Hello.\nWhy?,So.\n', 'row 2: a " is unclosed'),
        ("history,response,Tone,tone\na,b,c,d\n", 'two columns are named "tone"'),
        ("customer,agent\na,b\n", "it begins 'customer, agent'; name the columns"),
        ("customer,response\na,b\n", 'no column "history", only customer, response'),
        ("history,response\n", "has no rows"),
        ("history,response,answerable\na,b,maybe\n", 'row 2: "answerable" is "maybe"'),
        ("history,response\na,b\nc,é\n".encode("latin-1"), "line 3 is not UTF-8"),
        ("history,response\na,b\n".encode("utf-16-le"), "as UTF-16 does"),
    ],
)
def test_a_bad_table_is_refused_with_its_row_and_cause(content, message):
    with pytest.raises(CdgError, match=message):
        read(save(content))


def test_bad_json_and_a_false_workbook_are_named():
    with pytest.raises(CdgError, match="row 2 should be one whole JSON object"):
        read(save('{"history": "a", "response": "b"}\n[1]', "chats.jsonl"))
    with pytest.raises(CdgError, match='row 1: "messages" has no reply'):
        read(lines({"messages": [{"role": "user", "content": "Hi."}]}))
    with pytest.raises(CdgError, match="is damaged, or is not an Excel workbook"):
        read(save("history,response", "chats.xlsx"))


@pytest.mark.parametrize("seed", range(5))
def test_a_split_keeps_every_row_and_parts_no_conversation(seed):
    found = folds(SUPPORT, cdg_split_seed=seed)
    assert [len(each) for each in found.values()] == [240, 30, 30]
    assert sum(len({each.history for each in own}) for own in found.values()) == 100
    other = folds(SUPPORT, cdg_split_seed=seed + 1)["test"]
    assert {each.history for each in other} != {each.history for each in found["test"]}


def test_a_value_that_occurs_once_is_trained_on():
    file = save(table([HEADER, *([f"Item {n}?", "So.", f"t{min(n, 9)}"] for n in range(18))]))
    for seed in range(5):
        trained = folds(file, cdg_split_seed=seed)["train"]
        assert len({each.attributes["tone"] for each in trained}) == 10


def test_named_combinations_or_a_file_make_the_test_set():
    found = folds(SUPPORT, cdg_holdout="tone=Formal,intent=ask; tone=casual,intent=instruct")
    held = {("formal", "ask"), ("casual", "instruct")}
    assert {each.combination for each in found["test"]} == held
    assert held.isdisjoint(each.combination for each in found["train"] + found["valid"])
    with pytest.raises(CdgError, match='tone "formal" is in the test rows, but in no training'):
        folds(SUPPORT, cdg_holdout="tone=formal")
    own = save("intent,tone,history,response\nask,casual,Hi.,Who's there?\n")
    found = folds(SUPPORT, cdg_test_file=own)
    assert [len(each) for each in found.values()] == [270, 30, 1]


def test_it_says_what_it_read(monkeypatch):
    said = []
    monkeypatch.setattr("parlai.utils.logging.info", said.append)
    folds(SUPPORT)
    assert "300 rows, which give 240 train, 30 valid, 30 test examples" in said[-1]
    assert "tone: casual, formal, playful" in said[-1]
    assert "  formal + ask\n" in said[-1]
    assert said[-1].endswith("never occurs: playful + apologise")


def test_answers_find_their_passages_and_negatives_lack_the_answer():
    questions = {
        "How much is express delivery?": "Express delivery costs £8.95.",
        "Will you take it upstairs?": "The two-person crew will carry it to any room.",
    }
    file = save(table([["question", "answer"], *questions.items()]))
    found = folds(file, cdg_documents=str(EXAMPLES / "help"), cdg_split="none")["train"]
    assert [each.answerable for each in found] == [True, True, False, False]
    assert ["£8.95" in each.knowledge for each in found] == [True, True, False, False]
    assert [each.history for each in found[2:]] == [each.history for each in found[:2]]


def test_a_file_with_unanswerable_rows_gets_no_more():
    file = save("question,answer,passage,answerable\nWho?,Ada.,Ada sails.,Yes\nWhy?,,Ada sails.,no")
    teacher = create_task_agent_from_taskname(options(file, cdg_split="none", datatype="test"))[0]
    turns = {turn["text"]: turn for turn in teacher}
    assert {text: turn["answerable"] for text, turn in turns.items()} == {"Who?": 1, "Why?": 0}
    assert turns["Why?"]["eval_labels"][0]


def test_a_sheet_of_questions_and_answers_trains_fallback(train_fallback, load):
    rows = [
        ["Who sails?", "Ada sails the blue boat to Hull."],
        ["Whose boat?", "Ada sails the blue boat to Hull."],
        ["Who bakes?", "Boris bakes rye bread at dawn."],
        ["Dogs?", "No."],
    ]
    file = save(table([["Question", "Answer"], *rows]))
    model = train_fallback(task="cdg_parlai:from_file", cdg_file=file, cdg_split="none")
    opt = ParlaiParser(add_model_args=True).parse_kwargs(
        task="cdg_parlai:from_file", model_file=model
    )
    found = loading.load(opt)["train"]
    assert [each.answerable for each in found] == [True] * 4 + [False] * 4
    assert [each.knowledge for each in found[:4]] == [
        f"Whose boat? {rows[0][1]}",
        f"Who sails? {rows[0][1]}",
        rows[2][1],
        "Dogs? No.",
    ]
    searching = loading.load({**opt, "knowledge_file": file})["train"]
    assert [each.knowledge for each in searching] == [None] * 4


def test_every_agent_trains_on_a_file(train, train_judge, train_fallback, load):
    own = {"task": "cdg_parlai:from_file", "cdg_file": str(SUPPORT)}
    for model in (train(**own), train_judge("classifier", **own), train_judge("mae", **own)):
        assert load(model).schema.values["tone"] == ["casual", "formal", "playful"]
    own |= {"cdg_file": str(EXAMPLES / "questions_valid.jsonl")}
    model = train_fallback(**own, cdg_documents=str(EXAMPLES / "help"))
    assert json.loads(Path(model + ".trainstats").read_text())["best_valid"] > 0
