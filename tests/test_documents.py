"""Folders of documents: passages, search, and the fallback agent that answers from them."""

from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cdg_parlai import CdgError
from cdg_parlai.retrieval import passages
from cdg_parlai.retrieval.library import Library
from cdg_parlai.retrieval.markup import Block
from tests.agents import as_model

HELP = str(Path(__file__).parents[1] / "examples" / "help")
PAGES = {
    "shop.md": "---\ntitle: x\n---\n# Shop\n\n## Hours\n\nWe open at *nine*.\n\n- Tea\n- Cake\n",
    "shop.HTML": "<head><title>x</title><style>p {}</style></head><nav>Home</nav><h1>Shop</h1>"
    "<h2>Hours</h2><p>We open at <b>nine</b>.<script>x()</script>"
    "<ul><li>Tea<li>Cake</ul><!-- x -->",
    "shop.txt": "\ufeffShop\r\n====\r\n\r\nHours\r\nWe open\r\nat nine.\r\n- Tea\r\n- Cake\r\n",
}


@pytest.fixture(scope="module")
def find():
    library = Library("--documents", HELP)
    return lambda history, count: [each.passage for each in library.retrieve([history], count)[0]]


@pytest.mark.parametrize("name", PAGES)
def test_each_format_gives_the_same_passage(tmp_path, name):
    (tmp_path / name).write_bytes(PAGES[name].encode())
    expected = passages.Passage(name, 1, "Shop > Hours", "We open at nine. Tea. Cake")
    assert passages.read_passages("", str(tmp_path)) == [expected]


def test_a_tables_rows_name_their_columns(tmp_path):
    (tmp_path / "a.md").write_text("| Size | Price |\n|-|-|\n| Small | £4 |\n| Large | £9 |")
    text = passages.read_passages("", str(tmp_path))[0].text
    assert text == "Size: Small; Price: £4. Size: Large; Price: £9"


@settings(max_examples=50, derandomize=True, deadline=None)
@given(st.lists(st.tuples(st.integers(1, 400), st.integers(0, 3)), max_size=8))
def test_cutting_loses_no_word_and_bounds_each_passage(shapes):
    blocks = [
        Block(" ".join(f"w{n}x{at}" + "." * (at % 30 == 29) for at in range(size)), level)
        for n, (size, level) in enumerate(shapes)
    ]
    cut = passages._cut("a", blocks)
    kept = {word.strip(".") for each in cut for word in each.knowledge.split()}
    assert kept - {">"} == {word.strip(".") for each in blocks for word in each.text.split()}
    assert all(len(each.text) < 800 for each in cut)


def test_a_document_that_cannot_be_read_is_named_and_skipped(tmp_path, warnings):
    files = {"good.txt": b"We sell tea.", "old.txt": b"caf\xe9", "scan.pdf": b"%PDF", "no.md": b""}
    for name, content in (files | {".hidden.txt": b"Secret."}).items():
        (tmp_path / name).write_bytes(content)
    assert [each.file for each in passages.read_passages("", str(tmp_path))] == ["good.txt"]
    assert [name in "".join(warnings) for name in files] == [False, True, True, True]
    (tmp_path / "good.txt").unlink()
    with pytest.raises(CdgError, match="holds no text"):
        passages.read_passages("", str(tmp_path))


def test_a_follow_up_finds_its_passage_and_a_new_question_leaves_it(find):
    earlier = ["Do you have express delivery?", "Yes, it arrives the next working day."]
    section = "Delivery > Costs and times"
    assert section not in [each.section for each in find(["How much is it?"], 3)]
    assert find([*earlier, "How much is it?"], 1)[0].section == section
    assert find([*earlier, "Which plants are toxic to cats?"], 1)[0].file == "care/pets.md"
    assert find(["Xylophones?"], 3) == []


def test_the_agent_answers_from_the_passage_that_it_rates_highest(load, fallback_file, find):
    bot = as_model(load(fallback_file, knowledge_file=HELP, answerable_threshold=0.0, quote=True))
    question = "How much is delivery for large plants?"
    rated = {
        each: bot.verdict(question, each.knowledge).answerable_prob for each in find([question], 3)
    }
    best, reply = max(rated, key=rated.get), bot.reply(question)
    assert (reply.source, reply.text) == (vars(best), best.text)
    assert reply.answerable_prob == pytest.approx(rated[best], abs=1e-4)
    ratings = {each.passage: each.answerable_prob for each in reply.evidence}
    assert ratings == pytest.approx(rated, abs=1e-4)


def test_a_refusal_and_a_greeting_cite_nothing(load, fallback_file):
    bot = as_model(load(fallback_file, knowledge_file=HELP, answerable_threshold=0.0))
    replies = [bot.reply(turn) for turn in ("Xylophones?", "Good morning!")]
    assert [(each.answerable, each.source) for each in replies] == [(False, None), (True, None)]
