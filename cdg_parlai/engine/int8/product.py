"""A matrix product in integers.

A few input channels are hundreds of times larger than the rest, which would ruin plain rounding.
So each channel's range is shared out between weights and inputs, as in SmoothQuant (Xiao et al.,
2023), and what is still uneven is spread over its neighbours by a Hadamard matrix, as in QuaRot
(Ashkboos et al., 2024). Neither changes the exact product. Each row of inputs has a scale of its
own, so that it does not depend on its batch.
"""

import math
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager

import torch
from torch import Tensor, nn

from cdg_parlai.engine.int8.graph import Graph

_MOST_INPUT, _MOST_WEIGHT = 63, 127  # two products of full bytes overflow on CPUs without VNNI


@contextmanager
def noting_sizes(modules: Iterable[nn.Module]) -> Iterator[dict[nn.Module, Tensor]]:
    """The size of each channel of what each module is given meanwhile."""
    found: dict[nn.Module, Tensor] = {}

    def note(module: nn.Module, inputs: tuple[Tensor]) -> None:
        found[module] = channel_sizes(inputs[0])

    with ExitStack() as hooks, torch.no_grad():
        for module in modules:
            hooks.enter_context(module.register_forward_pre_hook(note))
        yield found


def channel_sizes(inputs: Tensor) -> Tensor:
    return inputs.flatten(0, -2).float().square().mean(dim=0).sqrt()


@torch.no_grad()
def multiply(
    graph: Graph, rows: str, weight: Tensor, bias: Tensor | None, sizes: Tensor, block: int = 64
) -> str:
    """rows @ weight.T + bias. sizes: of each channel of typical rows. block: channels to mix."""
    width, mixing = len(sizes), _hadamard(math.gcd(len(sizes), block))
    weight = weight.float()
    shares = (weight.norm(dim=0) / (sizes + sizes.median() + 1e-12)).sqrt() + 1e-12
    mixed = (mixing / shares.view(-1, 1, len(mixing))) @ weight.T.unflatten(0, (-1, len(mixing)))
    mixed = mixed.flatten(0, 1)  # (inputs, outputs)
    steps = torch.maximum(mixed.amax(dim=0), -mixed.amin(dim=0)) / _MOST_WEIGHT + 1e-30
    rounded = mixed.div_(steps).round_().to(torch.int8)

    blocks = graph.reshape(graph.op("Mul", rows, shares), -1, len(mixing))
    rows = graph.reshape(graph.op("MatMul", blocks, mixing), -1, width)
    peaks = graph.op("ReduceMax", graph.op("Abs", rows), torch.tensor([1]))
    step, zero = torch.tensor(1 / _MOST_INPUT), torch.tensor(_MOST_INPUT, dtype=torch.uint8)
    digits = graph.op("QuantizeLinear", graph.op("Div", rows, peaks), step, zero)
    scales = peaks, steps / _MOST_INPUT
    product = graph.op("com.microsoft.MatMulIntegerToFloat", digits, rounded, *scales, zero)
    return product if bias is None else graph.op("Add", product, bias)


def _hadamard(size: int) -> Tensor:
    """Symmetric, and its own inverse. size: a power of two."""
    matrix = torch.ones(1, 1)
    while len(matrix) < size:
        matrix = torch.kron(torch.tensor([[1.0, 1.0], [1.0, -1.0]]), matrix)
    return matrix / size**0.5
