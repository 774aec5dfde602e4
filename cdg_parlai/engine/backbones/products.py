"""A backbone's matrices, and a faster way to multiply by them in floating point on an x86 CPU."""

import platform
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn

from cdg_parlai.engine.hardware import is_native

Product = Callable[[Tensor, Tensor, Tensor | None], Tensor]  # (rows, inputs), weight, bias

HAS_ONEDNN = platform.machine() in ("x86_64", "AMD64") and torch.backends.mkldnn.is_available()

_SIZE_BITS = 4  # of a number of rows that count: it is rounded up by at most an eighth


class Projection(nn.Linear):
    """A pretrained matrix, and the way that it is multiplied."""

    def __init__(self, weight: Tensor, bias: Tensor | None, dtype: torch.dtype) -> None:
        super().__init__(weight.shape[1], weight.shape[0], bias=False, device="meta")
        self.weight = nn.Parameter(weight.to(dtype).contiguous())
        if bias is not None:
            self.bias = nn.Parameter(bias.to(dtype))
        self.product: Product = nn.functional.linear

    def forward(self, inputs: Tensor) -> Tensor:
        return self.product(inputs, self.weight, self.bias)


class PackedProduct:
    """Keeps a copy of a frozen matrix in the CPU kernel's layout, which a plain product remakes."""

    def __init__(self) -> None:
        self._packed: Tensor | None = None

    @staticmethod
    def suits(device: torch.device, dtype: torch.dtype) -> bool:
        is_cpu = HAS_ONEDNN and device.type == "cpu"
        return is_cpu and dtype != torch.float16 and is_native(dtype, device)

    def __call__(self, inputs: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        if not len(inputs):
            return nn.functional.linear(inputs, weight, bias)
        if torch.is_grad_enabled():
            return _DifferentiableProduct.apply(inputs, weight, bias)
        if not weight.requires_grad:
            if self._packed is None:
                self._packed = torch.ops.mkldnn._reorder_linear_weight(weight, 16)
            weight = self._packed
        return _multiply(_rounded_up(inputs), weight, bias)[: len(inputs)]


def _rounded_up(inputs: Tensor) -> Tensor:
    """Each number of rows compiles a kernel that is then kept, so few numbers are used."""
    rows = len(inputs)
    spare = -rows % (1 << max(0, rows.bit_length() - _SIZE_BITS))
    return nn.functional.pad(inputs, (0, 0, 0, spare)) if spare else inputs


class _DifferentiableProduct(torch.autograd.Function):
    """Both passes on oneDNN. In fp32 PyTorch would take MKL, which is slower on AMD's CPUs."""

    @staticmethod
    def forward(ctx: Any, inputs: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        ctx.weight = weight
        ctx.save_for_backward(inputs if weight.requires_grad else None)
        return _multiply(inputs, weight, bias)

    @staticmethod
    def backward(ctx: Any, upstream: Tensor) -> tuple[Tensor | None, ...]:
        for_inputs, for_weight, for_bias = ctx.needs_input_grad
        return (
            _multiply(upstream, ctx.weight.T, None) if for_inputs else None,
            _multiply(upstream.T, ctx.saved_tensors[0].T, None) if for_weight else None,
            upstream.sum(dim=0) if for_bias else None,
        )


def _multiply(inputs: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    return torch.ops.mkldnn._linear_pointwise(inputs, weight, bias, "none", [], "")
