"""The reader: its forward pass, what it reads, and what it learns from."""

from dataclasses import replace

import pytest
import torch
from scipy.special import expit

from cdg_parlai import CdgError
from cdg_parlai.core.attributes import Schema
from cdg_parlai.core.exchange import Request
from cdg_parlai.core.statements import fact_pattern
from cdg_parlai.engine.backbones.deberta import Deberta
from cdg_parlai.engine.backbones.pretrained import load_text_classifier
from cdg_parlai.methods.catalogue import open_model
from cdg_parlai.methods.reader_method import ReaderMethod
from cdg_parlai.replying.load import load_replier
from cdg_parlai.tasks import help_desks

TEXT = "Ada sails far. Boris (https://b.example) bakes.\n- Cy sings"


@pytest.fixture
def untrained(reader):
    return ReaderMethod(backbone=reader["deberta"], dtype="fp32").load(Schema({}), None, None)


@torch.no_grad()
def test_texts_end_to_end_get_the_states_that_transformers_gives_each_alone(reader):
    model = load_text_classifier(reader["deberta"], torch.float32)[0].base_model
    texts = [torch.randint(5, 500, (n,), generator=torch.manual_seed(n)) for n in (1, 7, 512)]
    for text, ours in zip(texts, Deberta(model)([each.tolist() for each in texts]), strict=True):
        torch.testing.assert_close(ours, model(text[None])[0][0], atol=1e-4, rtol=1e-4)


def test_each_token_belongs_to_its_own_statement(untrained):
    case = untrained.case(["Who bakes?"], "Crew", TEXT, True, ["BAKES"])
    pairs = list(zip(case.tokens, case.owners, strict=True))
    decode = untrained.reading._tokenizer.decode
    read = [decode([token for token, owner in pairs if owner == n]).strip() for n in range(-1, 3)]
    assert read == ["Crew:Who bakes?", "Ada sails far.", "Boris bakes.", "- Cy sings"]
    assert case.answers == [1]


def test_it_learns_the_verdict_and_the_statement_whatever_the_pass_size(untrained):
    asked = [("Who sails?", ["sails"]), ("Who bakes?", ["bakes"]), ("Who flies?", [])]
    cases = [untrained.case([turn], "", TEXT, bool(facts), facts) for turn, facts in asked]
    optimizer = torch.optim.Adam(weights := list(untrained.trained_weights().values()), 0.01)

    def gradient(max_tokens):
        optimizer.zero_grad()
        untrained.read(cases, max_tokens, torch.Tensor.backward)
        return torch.cat([each.grad.flatten() for each in weights])

    torch.testing.assert_close(gradient(1), gradient(999), atol=1e-4, rtol=1e-3)
    for _ in range(60):
        gradient(999)
        optimizer.step()
    found = untrained.read(cases, 999)
    assert [each.logit > 0 for each in found] == [True, True, False]
    assert min(found[0].statements[0], found[1].statements[1]) > 0.8


def test_an_answerer_gives_the_probability_of_the_unmerged_reader(reader_file, fallback_file):
    settings, checkpoint = open_model(reader_file, dtype="fp32")
    plain = settings.load(Schema({}), checkpoint, reader_file)
    (found,) = plain.read([plain.case(["Who sails?"], "", "Ada sails far.")], 99)
    bot = load_replier(fallback_file, verdict="reader", reader_model=reader_file, dtype="fp32")
    asked = Request.of("Who sails?", knowledge="Ada sails far.")
    others = [replace(asked, history=("Hello!",)), replace(asked, knowledge=None)]
    replies = bot.reply([*others, asked], bot.settings.silent())
    expected = [1, 0, expit(found.logit)]
    assert [each.answerable_prob for each in replies] == pytest.approx(expected, abs=1e-4)


def test_models_of_the_wrong_kind_are_refused_by_their_flag(reader, fallback_file, reader_file):
    with pytest.raises(CdgError, match=r"--reader-model .* should be a cdg_parlai:reader"):
        load_replier(fallback_file, verdict="reader", reader_model=fallback_file)
    with pytest.raises(CdgError, match=r"--reader-backbone .* should be a DeBERTa-v3"):
        load_replier(
            fallback_file, verdict="reader", reader_model=reader_file, reader_backbone=reader["nli"]
        )


def test_a_passage_of_the_task_is_answerable_only_if_it_holds_the_question_s_fact():
    facts = {}
    for desk in help_desks.read("valid"):
        for question in desk.questions:
            facts.setdefault(question.history[-1], []).append(question.facts)
    examples = help_desks.load("valid", "none")
    for each in (each for each in examples if len(facts[each.history[-1]]) == 1):
        text = each.knowledge.partition("\n")[2]
        holds = any(fact_pattern(fact).search(text) for fact in facts[each.history[-1]][0])
        assert each.answerable == holds
    assert 0.25 < sum(each.answerable for each in examples) / len(examples) < 0.5
    folds = [{p.text for d in help_desks.read(f) for p in d.passages} for f in ("train", "test")]
    assert not set.intersection(*folds)
