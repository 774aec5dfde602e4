"""From a chat to queries, and from those to passages."""

import numpy as np
import pytest
import torch
import transformers
from hypothesis import given, settings
from hypothesis import strategies as st

from cdg_parlai import CdgError
from cdg_parlai.core.evidence import Evidence, Passage
from cdg_parlai.core.queries import queries
from cdg_parlai.replying.close_reading import by_odds_and_search
from cdg_parlai.retrieval.library import Library
from cdg_parlai.retrieval.search import best, respelt
from cdg_parlai.retrieval.searcher import Searcher
from tests.agents import HELP, as_model

CPU = torch.device("cpu")


def library(*texts, **stages):
    return Library([Passage(f"{at}.md", 1, "", text) for at, text in enumerate(texts)], **stages)


def found(library, *history, count=3):
    return [each.passage.text for each in library.retrieve([history], count)[0]]


@pytest.mark.parametrize(
    ("history", "expected"),
    [
        (["Is it free?"], ["Is it free?"]),
        (["my code fails"], ["my code fails"]),
        (["I moved. how do i pay"], ["how do i pay", "I moved. how do i pay"]),
        (["Got pots?", "Yes.", "How much?"], ["How much?", "Got pots? How much?"]),
        (["Got pots?", "Yes.", "Thanks!", "Welcome!", "Red?"], ["Red?", "Got pots? Red?"]),
        (["Got pots?", "Yes.", "How much is it?"], ["Got pots? How much is it?"]),
        (["A?", "1", "B?", "2", "C?", "3", "D?"], ["D?", "B? C? D?"]),
        (
            ["Is it free? " + "I ramble on. " * 9000],
            ["Is it free?", "Is it free?" + " I ramble on." * 45],
        ),
    ],
)
def test_a_turn_is_searched_for_alone_with_its_background_and_with_its_topic(history, expected):
    assert queries(history) == expected


@pytest.mark.parametrize(
    ("asked", "written"),
    [("cafe", "Café"), ("crèche", "creche"), ("wifi", "Wi-Fi"), ("e21", "E-21"), ("E 21", "E21")],
)
def test_accents_and_hyphens_make_no_difference(asked, written):
    assert (
        found(library("E-22 is other.", f"{written} is here."), asked)[0] == f"{written} is here."
    )


def test_the_reader_is_asked_in_the_passage_s_spelling():
    assert (
        respelt("is the cafe on wifi, e21?", "The Café. Wi-Fi E-21")
        == "is the Café on Wi-Fi, E-21?"
    )


def test_copies_of_a_page_count_once():
    pages = ["Register a kettle warranty.", "A kettle warranty lasts for years.", "Parking."]
    once, often = library(*pages), library(*[pages[0]] * 5, *pages)
    assert found(often, "kettle warranty") == found(once, "kettle warranty") == pages[:2]


def test_a_follow_up_and_a_new_topic_both_find_their_passage():
    pages = library("Express delivery costs £9.", "Lilies are toxic.", "It rains.")
    earlier = ["Do you have express delivery?", "Yes."]
    assert found(pages, "How much is it?") == []
    assert found(pages, *earlier, "How much is it?", count=1) == ["Express delivery costs £9."]
    assert found(pages, *earlier, "What is toxic?", count=1) == ["Lilies are toxic."]


def test_meaning_finds_what_shares_no_word_and_the_reranker_sorts_it():
    def embed(texts):
        return np.array([[0, 1] if "ark" in text else [1, 0] for text in texts], dtype=float)

    def rerank(pairs):
        return np.array([20.0 * ("Cash" in passage) for _, passage in pairs])

    texts = ("Parking.", "Refunds.", "Cash back.")
    assert found(library(*texts, embed=embed), "money") == ["Refunds.", "Cash back.", "Parking."]
    assert found(library(*texts, embed=embed, rerank=rerank), "money", count=1) == ["Cash back."]


@settings(derandomize=True, max_examples=100)
@given(st.lists(st.integers(-1, 3), min_size=1, max_size=12), st.integers(1, 14))
def test_the_best_scores_are_those_of_a_whole_sort(scores, count):
    found = best(np.array(scores), count)
    assert len(set(found)) == len(found)
    assert [scores[at] for at in found] == sorted(s for s in scores if s > 0)[::-1][:count]


@torch.no_grad()
def test_batched_encoders_give_what_transformers_gives_for_one_text(reader):
    searcher, texts = (
        Searcher(reader["encoder"], reader["nli"], CPU),
        ["Hi there.", "Hello you all."],
    )
    tokenize = transformers.AutoTokenizer.from_pretrained(reader["nli"])
    encoder = transformers.AutoModel.from_pretrained(reader["encoder"])
    ranker = transformers.AutoModelForSequenceClassification.from_pretrained(reader["nli"])
    pairs = [("Who?", text) for text in texts]
    for pair, vector, logit in zip(
        pairs, searcher.embed(texts), searcher.rerank(pairs), strict=True
    ):
        mean = encoder(torch.tensor([tokenize(pair[1]).input_ids]))[0][0].mean(dim=0)
        assert vector == pytest.approx((mean / mean.norm()).numpy(), abs=1e-5)
        plain = ranker(torch.tensor([tokenize(*pair).input_ids])).logits[0, -1]
        assert logit == pytest.approx(float(plain), abs=1e-4)


def test_the_search_breaks_a_reader_s_near_tie_and_no_more():
    def evidence(probability, score):
        return by_odds_and_search(Evidence(Passage("", 1, "", ""), score, probability))

    assert evidence(0.90, 1.0) > evidence(0.92, 0.2) > evidence(0.5, 1.0)


def test_a_missing_model_is_named_by_its_flag(tmp_path):
    with pytest.raises(CdgError, match="Pass --reranking-model a Hugging Face model"):
        Searcher("none", str(tmp_path), CPU).open("", HELP)


def test_the_control_token_answers_from_the_passage_that_it_rates_highest(load, fallback_file):
    agent = load(fallback_file, knowledge_file=HELP, answerable_threshold=0.0, quote=True)
    bot, question = as_model(agent), "How much is delivery for large plants?"
    passages = [each.passage for each in agent.replier.retriever.retrieve([[question]], 3)[0]]
    rated = {each: bot.verdict(question, each.knowledge).answerable_prob for each in passages}
    first, reply = max(rated, key=rated.get), bot.reply(question)
    assert (reply.source, reply.text) == (vars(first) | {"spans": []}, first.text)
    assert reply.answerable_prob == pytest.approx(rated[first], abs=1e-4)
    ratings = {each.passage: each.answerable_prob for each in reply.evidence}
    assert ratings == pytest.approx(rated, abs=1e-4)


def test_a_refusal_and_a_greeting_cite_nothing(load, fallback_file):
    bot = as_model(load(fallback_file, knowledge_file=HELP, answerable_threshold=0.0))
    replies = [bot.reply(turn) for turn in ("Xylophones?", "Good morning!")]
    assert [(each.answerable, each.source) for each in replies] == [(False, None), (True, None)]
