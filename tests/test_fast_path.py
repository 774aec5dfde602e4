"""The tree pass against the plain reference on transformers' own model."""

import math
from dataclasses import replace

import pytest
import torch

from benchmarks import plain_reference
from cdg_parlai.engine.backbones.transformer import Transformer
from cdg_parlai.methods.dcg import disentanglement_loss
from tests import tiny


def gradient(dcg):
    flat = torch.cat([weight.grad.flatten() for weight in dcg.trained_weights().values()])
    dcg.zero_grad()
    return flat


def fast_loss(dcg, turns, max_tokens=2048):
    total = 0.0
    for part in dcg.passes(turns, max_tokens):
        part.loss.backward()
        total += part.loss.item()
    return total


@pytest.mark.parametrize("family", ["gpt2", "llama", "neox"])
@pytest.mark.parametrize("prefix", [False, True], ids=["after-history", "prefix"])
@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"on_history": True, "length_normalised": True, "alpha": 0.5},
        {"turn_format": "eos", "task": 0, "on_history": True},
    ],
    ids=["default", "whole-span", "bare"],
)
def test_loss_and_gradients_equal_the_plain_reference(backbones, family, prefix, settings):
    dcg, plain = tiny.build(backbones[family], prefix, **settings)
    assert isinstance(dcg.backbone, Transformer) == (family != "neox")
    turns = tiny.turns(dcg.vocabulary)
    expected, expected_gradient = plain_reference.backward(plain, dcg, turns), gradient(dcg)
    assert expected_gradient.abs().max() > 1e-2
    for max_tokens in (2048, 1):
        assert fast_loss(dcg, turns, max_tokens) == pytest.approx(expected, rel=1e-5)
        torch.testing.assert_close(gradient(dcg), expected_gradient, rtol=1e-3, atol=1e-4)


@pytest.mark.parametrize("prefix", [False, True], ids=["after-history", "prefix"])
def test_replies_to_one_history_read_it_once(backbones, prefix, monkeypatch):
    dcg, plain = tiny.build(backbones["llama"], prefix, on_history=True)
    first, sizes, read = tiny.turns(dcg.vocabulary)[1], [], dcg.backbone.read
    turns = [first, replace(first, reply=dcg.vocabulary.whole_turn("Look again."))]
    expected, expected_gradient = plain_reference.backward(plain, dcg, turns), gradient(dcg)
    monkeypatch.setattr(dcg.backbone, "read", lambda *a: sizes.append(a[0].size) or read(*a))
    assert fast_loss(dcg, turns) == pytest.approx(expected, rel=1e-5)
    torch.testing.assert_close(gradient(dcg), expected_gradient, rtol=1e-3, atol=1e-4)
    fast_loss(dcg, turns[:1])
    assert sizes[0] - sizes[1] < len(first.history)


@pytest.mark.parametrize("family", ["gpt2", "llama", "neox"])
@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
def test_half_precision_stays_close_to_the_reference(backbones, family, dtype):
    dcg, plain = tiny.build(backbones[family], dtype=dtype)
    turns = tiny.turns(dcg.vocabulary)
    expected, expected_gradient = plain_reference.backward(plain, dcg, turns), gradient(dcg)
    assert fast_loss(dcg, turns) == pytest.approx(expected, rel=1e-2)
    assert torch.cosine_similarity(gradient(dcg), expected_gradient, dim=0) > 0.98


@pytest.mark.parametrize("name", ["distilbert/distilgpt2", "HuggingFaceTB/SmolLM2-135M"])
def test_real_backbones_equal_the_plain_reference(name):
    dcg, plain = tiny.build(name)
    turns = tiny.turns(dcg.vocabulary)[:1]
    expected, expected_gradient = plain_reference.backward(plain.float(), dcg, turns), gradient(dcg)
    assert fast_loss(dcg, turns) == pytest.approx(expected, rel=1e-4)
    assert torch.cosine_similarity(gradient(dcg), expected_gradient, dim=0) > 0.9999


def test_disentanglement_loss_is_equation_1():
    probabilities = torch.tensor([0.2, 0.1, 0.5])
    assert disentanglement_loss(probabilities.log()) == pytest.approx(-math.log(0.2 / 0.8))
