"""A style model closes a fallback model's replies, on that model's own backbone."""

from dataclasses import replace

import pytest
import torch

from cdg_parlai import CdgError
from cdg_parlai.core.exchange import Reply, Request
from cdg_parlai.replying import style
from cdg_parlai.replying.courtesy import CLOSINGS, is_remark
from cdg_parlai.replying.load import load_replier

ASKED = Request.of("Who sails?", {"emotion": "anger"}, "Ada sails.")
QUICK = {"learningrate": 0.05}


@torch.no_grad()
def gains(alone, is_answer):
    """A remark at a time, by a model that has its backbone to itself."""

    def likelihood(remark, attributes):
        turn = alone.turn(Request.of(style._REACTIONS[is_answer], attributes), alone.settings)
        (part,) = alone.model.passes([replace(turn, reply=alone.model.reply_tokens(remark))], 999)
        return part.replies[0].log_probs.sum().item()

    remarks = CLOSINGS[is_answer]
    return {each: likelihood(each, ASKED.attributes) - likelihood(each, {}) for each in remarks}


@pytest.mark.parametrize(
    ("family", "own", "styles"),
    [
        ("gpt2", "adapter", "adapter"),
        ("llama", "adapter", "prompts"),
        ("neox", "adapter", "adapter"),
        ("llama", "full", "adapter"),
    ],
)
def test_a_remark_is_the_one_that_the_style_alone_would_choose(
    train, train_fallback, backbones, family, own, styles
):
    style_file = train(backbone=backbones[family], tuning=styles, **QUICK)
    host_file = train_fallback(backbone=backbones[family], tuning=own, **QUICK)
    plain, styled = (
        load_replier(host_file, dtype="fp32", style_model=f) for f in (None, style_file)
    )
    alone = load_replier(style_file, dtype="fp32")
    for threshold, is_answer in ((0, True), (1, False)):
        settings = plain.settings.changed(answerable_threshold=threshold)
        (before,), (after,) = (each.reply([ASKED], settings) for each in (plain, styled))
        expected = gains(alone, is_answer)
        found = styled.checks[0].gains(ASKED.attributes, is_answer)
        assert found == pytest.approx(expected, abs=2e-3)
        assert after.text in (before.text + gap + max(expected, key=expected.get) for gap in " \n")
        assert replace(after, text=before.text) == before

    def matrices(model):
        return {weight.data_ptr() for weight in (model.backbone.head, *model.backbone.parameters())}

    is_shared = matrices(styled.checks[0].model) == matrices(styled.model)
    assert is_shared == (own == "adapter")


@torch.no_grad()
def test_it_runs_beside_a_model_in_int8(fallback_file, model_file):
    styled = load_replier(fallback_file, style_model=model_file, quantize="int8", no_cuda=True)
    alone = load_replier(model_file, dtype="fp32", no_cuda=True)
    turn = alone.turn(Request.of("Oh."), alone.settings)
    shared, exact = (
        each.settings.start(each.model, [turn]).logits.flatten()
        for each in (styled.checks[0], alone)
    )
    assert torch.cosine_similarity(shared, exact, dim=0) > 0.99


def test_a_set_text_and_a_turn_without_attributes_get_no_remark(fallback_file, model_file):
    plain, styled = (load_replier(fallback_file, style_model=f) for f in (None, model_file))
    refusing = styled.settings.changed(answerable_threshold=1, fallback_text="Ask the desk.")
    assert styled.reply([ASKED], refusing)[0].text == "Ask the desk."
    assert styled.reply([replace(ASKED, attributes={})])[0].text == plain.reply([ASKED])[0].text


def test_every_remark_states_no_fact_and_fits_its_verdict():
    assert all(is_remark(each, verdict) for verdict in CLOSINGS for each in CLOSINGS[verdict])


def test_a_remark_that_the_reply_holds_is_not_said_again(fallback_file, model_file, monkeypatch):
    styled = load_replier(fallback_file, style_model=model_file)
    monkeypatch.setattr(style.Style, "gains", lambda *_: {"Oh dear.": 1, "Wow!": 2})
    replies = [Reply(text, True) for text in ("Ada.", "Wow, Ada.", "Wow, Ada. Oh dear.")]
    closed = styled.checks[0]([ASKED] * 3, replies, styled.settings)
    assert [each.text for each in closed] == ["Ada. Wow!", *["Wow, Ada. Oh dear."] * 2]


def test_a_style_that_does_not_fit_is_refused_by_name(load, train, fallback_file, backbones):
    other = train(
        backbone=backbones["llama"],
        max_train_steps=1,
    )
    with pytest.raises(CdgError, match=f"--style-model {other} sits on .*llama"):
        load(fallback_file, style_model=other)
    with pytest.raises(CdgError, match="should be a cdg_parlai:dcg model"):
        load(fallback_file, style_model=fallback_file)
