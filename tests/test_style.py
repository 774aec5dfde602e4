"""A style model closes a fallback model's replies, on that model's own backbone."""

from dataclasses import replace
from unittest.mock import Mock

import pytest
import torch

from cdg_parlai import CdgError
from cdg_parlai.core.exchange import Candidate, Reply, Request
from cdg_parlai.engine.backbones.products import HAS_ONEDNN
from cdg_parlai.replying import style
from cdg_parlai.replying.load import load_replier

ASKED = Request.of("Who sails?", {"emotion": "anger"}, "Ada sails.")
QUICK = {"learningrate": 0.05}


@pytest.fixture(autouse=True)
def one_reaction(monkeypatch):
    monkeypatch.setattr(style, "_REACTIONS", {True: ["Oh."], False: ["Pity."]})
    monkeypatch.setattr(style, "_VERDICTS", ())


@pytest.fixture
def any_remark(monkeypatch):
    monkeypatch.setattr(style, "_fitting", lambda remark, _: remark.text)


@pytest.mark.parametrize(
    ("family", "own", "styles"),
    [
        ("gpt2", "adapter", "adapter"),
        ("llama", "adapter", "prompts"),
        ("neox", "adapter", "adapter"),
        ("llama", "full", "adapter"),
    ],
)
def test_a_remark_is_what_the_style_alone_would_say(
    train, train_fallback, backbones, family, own, styles, any_remark
):
    style_file = train(backbone=backbones[family], tuning=styles, **QUICK)
    host_file = train_fallback(backbone=backbones[family], tuning=own, **QUICK)
    plain, styled = (
        load_replier(host_file, dtype="fp32", style_model=f) for f in (None, style_file)
    )
    alone = load_replier(style_file, dtype="fp32", **style._DECODING)
    for threshold, reaction in ((0, "Oh."), (1, "Pity.")):
        settings = plain.settings.changed(answerable_threshold=threshold)
        (before,), (after,) = (each.reply([ASKED], settings) for each in (plain, styled))
        (remark,) = alone.reply([Request.of(reaction, ASKED.attributes)])
        assert after.text in (f"{before.text}{gap}{remark.text}" for gap in " \n")
        assert replace(after, text=before.text) == before

    def matrices(model):
        return {weight.data_ptr() for weight in (model.backbone.head, *model.backbone.parameters())}

    is_shared = matrices(styled.checks[0].steerer.model) == matrices(styled.model)
    assert is_shared == (own == "adapter")


@pytest.mark.skipif(not HAS_ONEDNN, reason="int8 needs an x86 CPU")
@torch.no_grad()
def test_it_shares_int8_matrices_too(fallback_file, model_file):
    styled = load_replier(fallback_file, style_model=model_file, quantize="int8", no_cuda=True)
    alone = load_replier(model_file, dtype="fp32", no_cuda=True)
    request = Request.of("Oh.")
    shared, exact = (
        each.settings.start(each.model, [each.turn(request, each.settings)]).logits.flatten()
        for each in (styled.checks[0].steerer, alone)
    )
    assert torch.cosine_similarity(shared, exact, dim=0) > 0.99


def test_a_set_text_and_a_turn_without_attributes_get_no_remark(
    fallback_file, model_file, any_remark
):
    plain, styled = (load_replier(fallback_file, style_model=f) for f in (None, model_file))
    refusing = styled.settings.changed(answerable_threshold=1, fallback_text="Ask the desk.")
    assert styled.reply([ASKED], refusing)[0].text == "Ask the desk."
    assert styled.reply([replace(ASKED, attributes={})])[0].text == plain.reply([ASKED])[0].text


def test_only_a_sentence_that_states_no_fact_and_fits_is_added(fallback_file, model_file):
    styled = load_replier(fallback_file, style_model=model_file)
    texts = ("We shut at 6.", "Oh dear, it is lost.", "How wonderful! It is free.")
    said = [Candidate(text, 0, 1) for text in texts]
    closing = replace(
        styled.checks[0], steerer=Mock(reply=lambda r: [Reply("", candidates=said)] * len(r))
    )
    closed = closing([ASKED] * 2, [Reply("Ada.", True), Reply("No idea.", False)], styled.settings)
    assert [each.text for each in closed] == ["Ada. How wonderful!", "No idea. Oh dear."]


def test_a_style_that_does_not_fit_is_refused_by_name(load, train, fallback_file, backbones):
    other = train(
        backbone=backbones["llama"],
        max_train_steps=1,
    )
    with pytest.raises(CdgError, match=f"--style-model {other} sits on .*llama"):
        load(fallback_file, style_model=other)
    with pytest.raises(CdgError, match="should be a cdg_parlai:dcg model"):
        load(fallback_file, style_model=fallback_file)
