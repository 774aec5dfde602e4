"""Llama 3, Qwen 2 and Qwen 3 on our own forward pass, against transformers."""

import json
import shutil
from dataclasses import replace

import pytest
import torch

from benchmarks import plain_reference
from cdg_parlai.core.exchange import Request
from cdg_parlai.engine.backbones.causal import load_backbone
from cdg_parlai.engine.backbones.transformer import Transformer
from cdg_parlai.engine.backbones.wrapped import WrappedModel
from cdg_parlai.engine.checkpoint import Checkpoint
from cdg_parlai.engine.layout import Segment
from cdg_parlai.replying.load import load_replier
from tests import tiny
from tests.test_fast_path import fast_loss, gradient

pytestmark = pytest.mark.parametrize("family", ["llama3", "qwen2", "qwen3"])


@pytest.fixture
def folder(backbones, family):
    if family not in backbones:
        pytest.skip("needs a current transformers")
    return backbones[family]


def test_loss_and_gradients_equal_the_plain_reference(folder):
    dcg, plain = tiny.build(folder)
    assert isinstance(dcg.backbone, Transformer)
    turns = tiny.turns(dcg.vocabulary)
    expected, expected_gradient = plain_reference.backward(plain, dcg, turns), gradient(dcg)
    assert fast_loss(dcg, turns) == pytest.approx(expected, rel=1e-5)
    torch.testing.assert_close(gradient(dcg), expected_gradient, rtol=1e-3, atol=1e-4)


@torch.no_grad()
def test_a_cached_step_equals_transformers_also_from_a_config_as_the_hub_has_it(folder, tmp_path):
    file = shutil.copytree(folder, tmp_path / "copy") / "config.json"
    config = json.loads(file.read_text())
    rotary = config.pop("rope_parameters")
    config["rope_theta"] = rotary.pop("rope_theta")
    config["rope_scaling"] = rotary if rotary["rope_type"] != "default" else None
    file.write_text(json.dumps(config))
    backbone, _ = load_backbone(str(file.parent), torch.float32)
    assert isinstance(backbone, Transformer)
    reader = backbone.start([[Segment(backbone.embed(range(5, 90)))]])
    reader.advance(torch.tensor([0]), torch.tensor([[0]]), torch.tensor([[90]]))
    expected = tiny.build(folder)[1](torch.arange(5, 91)[None]).logits[0, -1]
    torch.testing.assert_close(reader.logits[0, 0].softmax(0), expected.softmax(0))


def test_a_trained_model_replies_in_int8(folder, train):
    replier = load_replier(train(backbone=folder), quantize="int8", no_cuda=True)
    assert replier.reply([Request.of("Hi.", tiny.GLAD)])[0].text


def test_a_model_that_was_trained_through_transformers_opens_as_it_was(folder, train, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr("cdg_parlai.methods.method.REVISION", 1)
        file = train(backbone=folder)
    assert isinstance(load_replier(file).model.backbone, WrappedModel)
    stored = Checkpoint.load(file)
    assert len([name for name in stored.weights if name.endswith(".down")]) == 2 * 7
    replace(stored, tokenization=3).save(file)
    with pytest.raises(Exception, match="its weights do not fit"):
        load_replier(file)
