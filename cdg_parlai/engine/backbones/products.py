"""Ways to multiply by a backbone's matrices, where writing replies spends nearly all its time."""

import platform
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from cdg_parlai.engine.hardware import is_native

Product = Callable[[Tensor, Tensor, Tensor | None], Tensor]  # (rows, inputs), weight, bias
_Kernel = Callable[[Tensor], Tensor]  # rows of unsigned digits, times an int8 matrix

HAS_ONEDNN = platform.machine() in ("x86_64", "AMD64") and torch.backends.mkldnn.is_available()
_IS_AVX2 = torch.backends.cpu.get_cpu_capability() == "AVX2"

_SIZE_BITS = 4  # of a number of rows that count: it is rounded up by at most an eighth
_DIGIT = 63  # the largest, of either sign
_EVEN_PEAK = 8  # the most that a row's largest input may be, in means, for one digit to do
_FP32_OUTPUT: tuple[Any, ...] = (1.0, 0, torch.float32, "none", [], "")  # unscaled, no activation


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


class Int8Product:
    """int8 weights on oneDNN's integer kernel. The first inputs that it sees set the scales.

    A few input channels are hundreds of times larger than the rest, which would ruin plain
    rounding. So each channel's range is shared out between weights and inputs, as in SmoothQuant
    (Xiao et al., 2023). Inputs are rounded to a 7-bit digit, since 8 bits overflow on older CPUs,
    and where they are still uneven the remainder becomes a second row.

    The rounding is in NumPy, whose small operations cost a fraction of PyTorch's.
    """

    def __init__(self) -> None:
        self._kernel: _Kernel | None = None

    def __call__(self, inputs: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        if self._kernel is None:
            make = _as_convolution if _IS_AVX2 else _as_linear
            self._kernel = make(*self._quantize(weight, inputs))
            self._bias = np.float32(0) if bias is None else bias.detach().numpy()
        rows = inputs.numpy() * self._channels
        steps = np.abs(rows).max(axis=1, keepdims=True, initial=1e-30) / _DIGIT
        rows /= steps
        digits = np.rint(rows)
        if self._is_uneven:
            digits = np.concatenate([digits, np.rint((rows - digits) * (2 * _DIGIT))])
        unsigned = torch.from_numpy((digits + _DIGIT).astype(np.uint8))
        outputs = self._kernel(_rounded_up(unsigned)).numpy()[: len(digits)]
        if self._is_uneven:
            outputs = outputs[: len(rows)] + outputs[len(rows) :] / (2 * _DIGIT)
        outputs *= steps
        outputs += self._bias
        return torch.from_numpy(outputs)

    def _quantize(self, weight: Tensor, inputs: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        sizes = inputs.square().mean(dim=0).sqrt()
        channels = (weight.abs().amax(dim=0) / (sizes + sizes.median())).sqrt().add_(1e-12)
        smoothed = (inputs * channels).abs()
        peaks = smoothed.amax(dim=1) / smoothed.mean(dim=1)
        self._channels, self._is_uneven = channels.numpy(), peaks.mean().item() > _EVEN_PEAK
        weight = weight / channels
        steps = weight.abs().amax(dim=1).add_(1e-12) / 127
        rounded = weight.div_(steps[:, None]).round_().to(torch.int8)
        zeros = torch.zeros(len(weight), dtype=torch.long)
        return rounded, steps, zeros


def _as_linear(weight: Tensor, steps: Tensor, zeros: Tensor) -> _Kernel:
    packed = torch.ops.onednn.qlinear_prepack(weight, None)
    return lambda digits: torch.ops.onednn.qlinear_pointwise(
        digits, 1.0, _DIGIT, packed, steps, zeros, None, *_FP32_OUTPUT
    )


def _as_convolution(weight: Tensor, steps: Tensor, zeros: Tensor) -> _Kernel:
    """The same product, over an image one pixel wide. On AVX2 a few rows take half as long."""
    window = [1, 1], [0, 0], [1, 1], 1  # stride, padding, dilation and groups
    packed = torch.ops.onednn.qconv_prepack(
        weight[:, :, None, None], steps, 1.0, _DIGIT, *window, [1, weight.shape[1], 16, 1]
    )

    def multiply(digits: Tensor) -> Tensor:
        image = digits[None, :, None].permute(0, 3, 1, 2)
        return torch.ops.onednn.qconv2d_pointwise(
            image, 1.0, _DIGIT, packed, steps, zeros, None, *window, *_FP32_OUTPUT
        )[0, :, :, 0].T

    return multiply
