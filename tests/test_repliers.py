"""Replies with no agent: settings that come with the call, and stages that can be swapped."""

import subprocess
import sys
from dataclasses import replace

import pytest

import cdg_parlai
from cdg_parlai import CdgError
from cdg_parlai.agents.base import BaseAgent
from cdg_parlai.core.evidence import Evidence, Passage
from cdg_parlai.core.exchange import Request
from cdg_parlai.replying.answer import Reading
from cdg_parlai.replying.load import load_replier
from tests.tiny import GLAD

ASKED = [Request.of("Who sails?"), Request.of(["Hi.", "Hello.", "Who bakes?"])]
SAILS, BAKES = Passage("a.md", 1, "", "Ada sails. Far."), Passage("b.md", 1, "", "Boris bakes.")


@pytest.fixture(scope="module")
def steerer(model_file):
    return load_replier(model_file, dtype="fp32")


@pytest.fixture(scope="module")
def answerer(fallback_file):
    return load_replier(fallback_file, dtype="fp32")


def test_a_reply_needs_no_agent_and_no_parlai(model_file, fallback_file, load, tmp_path):
    (notes := tmp_path / "notes.txt").write_text("Ada sails.")
    script = f"""if True:
        import sys
        from cdg_parlai.core.exchange import Request
        from cdg_parlai.replying.load import load_replier
        grounded = {{"knowledge_file": "{notes}"}}
        for file, own in ({model_file!r}, {{}}), ({fallback_file!r}, grounded):
            (reply,) = load_replier(file, dtype="fp32", **own).reply([Request.of("Who?", {GLAD})])
            print(ascii(reply.text))
        sys.exit("parlai" in sys.modules)
    """
    agents = load(), load(fallback_file, knowledge_file=str(notes))
    expected = [ascii(agent.respond("Who?", attributes=GLAD)) for agent in agents]
    assert (
        subprocess.check_output([sys.executable, "-c", script], text=True).splitlines() == expected
    )


def test_a_call_s_settings_are_those_of_a_model_loaded_with_them_and_do_not_last(
    steerer, model_file
):
    changes = {
        "guidance": 9.0,
        "attributes": "act=question",
        "label_truncate": 5,
        "history_size": 1,
    }
    usual, other = steerer.reply(ASKED), load_replier(model_file, dtype="fp32", **changes)
    assert steerer.reply(ASKED, steerer.settings.changed(**changes)) == other.reply(ASKED) != usual
    assert steerer.reply(ASKED) == usual


def test_a_call_s_settings_are_checked(steerer):
    with pytest.raises(CdgError, match="--guidance is 101; it should be from 0 to 100"):
        steerer.settings.changed(guidance=101)
    with pytest.raises(CdgError, match="--adapter-rank cannot change once a model is loaded"):
        steerer.settings.changed(adapter_rank=2)


def test_seeded_requests_sample_alike_whatever_came_before(steerer):
    sampling = steerer.settings.changed(inference="nucleus")
    first, other, again = (steerer.reply([replace(ASKED[0], seed=n)], sampling) for n in (1, 2, 1))
    assert first == again != other


def test_another_chooser_picks_among_the_candidates(steerer):
    beams = steerer.settings.changed(inference="beam", beam_size=3)
    contrary = replace(steerer, choose=lambda _, found: [each[::-1] for each in found])
    (usual,), (chosen,) = (each.reply(ASKED[:1], beams) for each in (steerer, contrary))
    assert chosen.text == min(usual.candidates, key=lambda each: each.score).text != usual.text


class Shelf:
    """A retriever that gives everything, and notes what it is asked."""

    def __init__(self):
        self.calls = []

    def retrieve(self, histories, count):
        self.calls.append((histories, count))
        return [[Evidence(BAKES, 2.0), Evidence(SAILS, 1.0)] for _ in histories]


def by_last_word(requests, _):
    pairs = (
        (each.history[-1].split()[-1][:-1], each.evidence[0].passage.text) for each in requests
    )
    return Reading([0.9 if word in text else 0.1 for word, text in pairs])


def test_another_retriever_and_reader_give_their_own_evidence(answerer):
    swapped = replace(answerer, retriever=(shelf := Shelf()), read=by_last_word)
    settings = answerer.settings.changed(quote=True, fallback_text="No idea.", passages=2)
    sails, bakes, sings = swapped.reply([*ASKED, Request.of("Who sings?")], settings)
    assert [sails.text, bakes.text, sings.text] == ["Ada sails. Far.", "Boris bakes.", "No idea."]
    assert [sails.source, sings.source] == [vars(SAILS) | {"spans": []}, None]
    assert [(e.search_score, e.answerable_prob) for e in sails.evidence] == [(1, 0.9), (2, 0.1)]
    assert [(len(histories), count) for histories, count in shelf.calls] == [(3, 2)]


def test_the_model_words_another_reader_s_verdict_as_its_own(answerer):
    requests = [replace(each, knowledge="Ada sails.") for each in ASKED]
    swapped = replace(answerer, read=lambda *_: Reading([1.0, 0.0]))
    at = [
        answerer.reply(requests, answerer.settings.changed(answerable_threshold=t)) for t in (0, 1)
    ]
    assert [each.text for each in swapped.reply(requests)] == [at[0][0].text, at[1][1].text]


def test_another_decision_and_a_check_have_the_last_word(answerer):
    def shouting(_, replies, settings):
        return [replace(each, text=each.text.upper()) for each in replies]

    swapped = replace(answerer, decide=lambda *_: [False], checks=[shouting])
    settings = answerer.settings.changed(fallback_text="no.", answerable_threshold=0)
    (reply,) = swapped.reply([Request.of("Who?", knowledge="Ada.")], settings)
    assert (reply.text, reply.answerable) == ("NO.", False)


def test_no_agent_is_more_than_two_classes_below_the_base():
    agents = [
        getattr(cdg_parlai, name) for name, at in cdg_parlai._PUBLIC.items() if "agents" in at
    ]
    assert max(agent.__mro__.index(BaseAgent) for agent in agents) == 2
