"""Search among documents, and the fallback agent that answers from them."""

from pathlib import Path

import pytest

from cdg_parlai.retrieval.library import Library
from tests.agents import as_model

HELP = str(Path(__file__).parents[2] / "examples" / "help")


@pytest.fixture(scope="module")
def find():
    library = Library("--documents", HELP)
    return lambda history, count: [each.passage for each in library.retrieve([history], count)[0]]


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
