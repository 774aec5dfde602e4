"""Packed and int8 matrices against plain ones."""

import pytest
import torch

from cdg_parlai import CdgError
from cdg_parlai.engine.backbones import products
from cdg_parlai.engine.backbones.causal import load_backbone, load_tokenizer
from cdg_parlai.engine.backbones.products import HAS_ONEDNN, Int8Product, PackedProduct
from cdg_parlai.engine.layout import Layout, Segment
from cdg_parlai.engine.text.vocabulary import Vocabulary
from cdg_parlai.tasks import sample

pytestmark = pytest.mark.skipif(not HAS_ONEDNN, reason="these kernels need an x86 CPU")


@pytest.fixture(autouse=True)
def no_gradients():
    torch.manual_seed(0)
    with torch.no_grad():
        yield


@pytest.mark.parametrize("bias", [None, torch.arange(50.0)])
def test_a_packed_product_is_the_plain_one_at_any_number_of_rows(bias):
    weight, product = torch.randn(50, 70), PackedProduct()
    for rows in (1, 16, 5, 256, 300):
        inputs = torch.randn(rows, 70)
        expected = torch.nn.functional.linear(inputs, weight, bias)
        torch.testing.assert_close(product(inputs, weight, bias), expected, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("trained", [[0], [1], [0, 2], [0, 1, 2]])
def test_its_gradients_are_the_plain_ones(trained):
    operands = torch.randn(9, 70), torch.randn(50, 70), torch.randn(50)
    wanted = [operands[index].requires_grad_() for index in trained]
    with torch.enable_grad():
        found, expected = (
            torch.autograd.grad(each(*operands).sin().sum(), wanted)
            for each in (PackedProduct(), torch.nn.functional.linear)
        )
    torch.testing.assert_close(found, expected, atol=1e-3, rtol=1e-3)


def test_a_matrix_that_is_being_trained_is_never_served_from_a_copy():
    weight, inputs = torch.nn.Parameter(torch.randn(8, 8)), torch.randn(16, 8)
    product = PackedProduct()
    product(inputs, weight, None)
    assert not product(inputs, weight.zero_(), None).any()


@pytest.mark.parametrize("make", [products._as_linear, products._as_convolution])
def test_an_int8_kernel_is_the_plain_product_at_any_number_of_rows(make):
    weight, steps = torch.randint(-127, 128, (50, 70), dtype=torch.int8), torch.rand(50)
    kernel = make(weight, steps, torch.zeros(50, dtype=torch.long))
    for rows in (1, 2, 16, 130):
        digits = torch.randint(-63, 64, (rows, 70))
        expected = (digits @ weight.long().T) * steps
        torch.testing.assert_close(kernel((digits + 63).byte()), expected)


def test_int8_survives_a_huge_channel_and_an_empty_row():
    sizes = torch.ones(128).index_fill(0, torch.tensor([3]), 300.0)
    weight, bias, product = torch.randn(64, 128) / sizes, torch.randn(64), Int8Product()
    product(torch.randn(32, 128) * sizes, weight, bias)
    inputs = torch.cat([torch.randn(5, 128) * sizes, torch.zeros(1, 128)])
    expected = torch.nn.functional.linear(inputs, weight, bias)
    assert (product(inputs, weight, bias) - expected).norm() < 0.02 * expected.norm()


@pytest.mark.parametrize("name", ["distilbert/distilgpt2", "HuggingFaceTB/SmolLM2-135M"])
def test_int8_hardly_moves_a_real_backbones_predictions(name):
    vocabulary = Vocabulary(load_tokenizer(name), "speakers")
    backbone, _ = load_backbone(name, torch.float32)
    turns = [each.response for each in sample.load()["valid"][:8]]
    layout = Layout([Segment(backbone.embed(vocabulary.transcript(turns)))])

    def predictions():
        return backbone.logits(backbone.read(layout, range(layout.size))).log_softmax(dim=1)

    plain = predictions()
    backbone.quantize()
    divergence = (plain.exp() * (plain - predictions())).sum(dim=1).mean()
    assert 0 < divergence < 0.02  # in nats, so about 2% of perplexity


def test_an_int8_agent_judges_as_the_plain_one_does(load, fallback_file):
    def verdict(**flags):
        agent = load(fallback_file, no_cuda=True, **flags)
        agent.observe({"text": "Who sails?", "knowledge": "Ada sails.", "episode_done": True})
        return agent.act()["answerable_prob"]

    assert 0 < abs(verdict(quantize="int8") - verdict()) < 0.05


def test_int8_is_refused_by_name_where_it_cannot_work(train, load, backbones):
    with pytest.raises(CdgError, match="--quantize int8 is for a trained model"):
        train(quantize="int8")
    with pytest.raises(CdgError, match="--quantize int8 needs a backbone of the GPT-2, Llama"):
        load(train(backbone=backbones["neox"]), quantize="int8", no_cuda=True)


@pytest.mark.skipif(not products.HAS_ONEDNN, reason="needs oneDNN")
@torch.no_grad()
def test_any_number_of_rows_is_multiplied_rightly_by_one_of_a_few_kernels(monkeypatch):
    sizes, multiply = set(), products._multiply
    monkeypatch.setattr(products, "_multiply", lambda *a: sizes.add(len(a[0])) or multiply(*a))
    product, weight, bias = products.PackedProduct(), torch.randn(8, 16), torch.randn(8)
    for rows in range(1, 257):
        inputs = torch.randn(rows, 16)
        expected = torch.nn.functional.linear(inputs, weight, bias)
        torch.testing.assert_close(product(inputs, weight, bias), expected, atol=1e-4, rtol=1e-4)
    assert len(sizes) <= 48
