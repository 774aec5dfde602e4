"""--candidates: sampling several replies, and choosing by the model's own likelihoods."""

from dataclasses import replace

import pytest
import torch

from cdg_parlai.core.exchange import Request
from cdg_parlai.methods.choosing import merit
from cdg_parlai.methods.dcg_method import DcgMethod
from cdg_parlai.replying.load import load_replier
from tests.tiny import GLAD

ASKED = [replace(Request.of("Who sails?", GLAD), seed=1), Request.of("Who bakes?")]


@pytest.fixture(scope="module")
def steerer(model_file):
    return load_replier(model_file, dtype="fp32", label_truncate=6)


@pytest.mark.parametrize("max_tokens", [1, 2048])
@torch.no_grad()
def test_likelihoods_are_those_of_training_s_passes(steerer, max_tokens):
    model, turns = steerer.model, [steerer.turn(each, steerer.settings) for each in ASKED]
    replies = [model.reply_tokens(text) for text in ("Ada.", "Boris does, I think.")]
    plain = [
        next(model.passes([replace(turn, reply=reply)], 999)).replies[0].log_probs.sum()
        for turn in turns
        for reply in replies
    ]
    found = model.likelihoods(turns, replies, max_tokens)
    torch.testing.assert_close(found, torch.stack(plain).view(2, 2), atol=1e-4, rtol=0)


@torch.no_grad()
def test_the_samples_are_sent_in_the_order_of_their_merit(steerer):
    sampled = steerer.reply(ASKED, steerer.settings.changed(inference="topk", beam_size=8))
    chosen = steerer.reply(ASKED, steerer.settings.changed(candidates=8))
    for request, reply, other in zip(ASKED, chosen, sampled, strict=True):
        ordered, drawn = ([each.text for each in own.candidates] for own in (reply, other))
        assert ordered != drawn
        assert sorted(ordered) == sorted(drawn)
        tokens = [steerer.model.reply_tokens(each.text)[:6] for each in reply.candidates]
        merits = merit(steerer.model, steerer.turn(request, steerer.settings), tokens, 999)
        assert (merits.diff() < 1e-4).all()
        assert reply.text == reply.candidates[0].text


@torch.no_grad()
def test_a_real_model_prefers_the_reply_with_the_attributes_that_fits(load):
    replier = load("zoo:cdg_parlai/dailydialog/model", dtype="fp32").replier
    request = Request.of("I passed my driving test!", {"emotion": "happiness", "act": "question"})
    texts = [
        "I'm so glad you passed! When will you drive?",
        "I'm sad that you passed. When will you drive?",
        "I'm so glad you passed! I'll buy you a car.",
        "I'm so glad about the soup! Which spoon is the lawyer's?",
    ]
    turn, model = replier.turn(request, replier.settings), replier.model
    assert merit(model, turn, list(map(model.reply_tokens, texts)), 2048).argmax() == 0


def test_topk_draws_no_warning_when_candidates_are_sampled_by_it():
    assert DcgMethod(topk=5).idle({"topk": 5})
    assert not DcgMethod(topk=5, candidates=4).idle({"topk": 5})
