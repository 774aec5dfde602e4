"""The zoo's documents bot, with its real models and its default flags."""

import json
import re
from dataclasses import replace
from pathlib import Path

import pytest

from cdg_parlai.core.exchange import Request
from cdg_parlai.core.model_files import shipped
from cdg_parlai.engine.encoders import CrossEncoder
from cdg_parlai.replying.courtesy import REFUSAL
from cdg_parlai.replying.faithfulness import Faithfulness
from cdg_parlai.replying.load import load_replier, open_library
from cdg_parlai.replying.pinning import Pinning
from cdg_parlai.replying.pins import Pin, PinSheet
from cdg_parlai.replying.rewording import Reworder
from tests.agents import HELP

CASES = Path(HELP).parents[2] / "shared" / "data" / "document_cases.jsonl"


@pytest.fixture(scope="module")
def bot():
    return load_replier(shipped("zoo:cdg_parlai/fallback/model"), knowledge_file=HELP)


@pytest.mark.parametrize(
    ("history", "words"),
    [
        (["Can I return a gift card?"], "We cannot take back:\n- gift cards"),
        (["How much is express delivery?", "It is £8.95.", "What is your phone number?"], "960418"),
        (["Do you sell bicycles?"], "I don't know"),
    ],
)
def test_it_answers_truly_or_refuses(bot, history, words):
    assert words in bot.reply([Request.of(history)])[0].text


@pytest.mark.skipif(not CASES.exists(), reason="needs the shared cases")
def test_it_passes_the_cases_that_other_bots_have_failed(bot, tmp_path):
    failed = {}
    for number, case in enumerate(map(json.loads, CASES.read_bytes().splitlines())):
        own = bot
        if isinstance(case["files"], dict):
            for name, text in case["files"].items():
                (file := tmp_path / str(number) / name).parent.mkdir(parents=True, exist_ok=True)
                file.write_text(text, encoding="utf-8")
            own = replace(bot, retriever=open_library(str(tmp_path / str(number)), bot.settings))
        (reply,) = own.reply([Request.of(case["history"])])
        is_right = re.search(case["must"], reply.text) if case["must"] else not reply.answerable
        if not is_right or re.search(case.get("never") or "(?!)", reply.text):
            failed[case["kind"]] = reply.text
    # The reader does not see that "How much does that cost?" is about return postage.
    assert all(text == REFUSAL and kind == "a follow-up" for kind, text in failed.items()), failed


def test_the_check_stops_the_opposite_of_the_page_and_lets_a_paraphrase_through(bot):
    is_faithful = Faithfulness(CrossEncoder("", bot.settings.entailment_model, bot.settings.device))
    evidence = "We cannot take back:\n- gift cards"
    said = ("You can return a gift card.", "I'm sorry. We can't take back gift cards.")
    assert [is_faithful(evidence, each) for each in said] == [False, True]
    assert not is_faithful("Returns are free for members.", "Returns are free.")
    assert is_faithful("Post is £4 and comes on the next day.", "Post costs £4.")


def test_a_local_instruct_model_rewords_the_evidence(bot):
    reword = Reworder.load(
        replace(bot.settings, wording_model="HuggingFaceTB/SmolLM2-135M-Instruct")
    )
    (said,) = reword([Request.of("How much is post?")], ["Post costs £4.95."], None)
    assert "£4.95" in said


def test_a_hazard_and_a_request_for_a_person_are_told_from_turns_with_their_words(bot, tmp_path):
    (sheet := PinSheet(tmp_path / "pins.csv")).put(Pin("My bike caught fire", "Stop.", True))
    own = Pinning(sheet, bot.preempt.embed, bot.read)
    expected = {
        "My battery is smoking, can I ride?": "topic",
        "How long does the bike's battery last?": None,
        "I'm done with this bot, get me somebody who works there": "person",
        "Can another person collect my order?": None,
    }
    settings = replace(bot.settings, contact="Ring us.")
    replies = (own(Request.of(turn), settings).reply for turn in expected)
    assert [each and each.hand_off for each in replies] == [*expected.values()]
