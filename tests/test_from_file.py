"""Users' tables and chat logs, as they really save them."""

import datetime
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
from tests.tables import HEADER, ROWS, folds, lines, options, read, save, table

EXAMPLES = Path(__file__).parents[1] / "examples"
SUPPORT = EXAMPLES / "support.csv"
CLEAN = [
    (("Hi.", "Is it in?"), 'Yes; "soon", José.', {"tone": "warm"}),
    (("Why?",), "It rained.", {"tone": "dry"}),
]


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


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
