"""Packed matrices against plain ones."""

import pytest
import torch

from cdg_parlai.engine.backbones import products
from cdg_parlai.engine.backbones.products import HAS_ONEDNN, PackedProduct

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
