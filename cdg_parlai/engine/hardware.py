"""Choosing the device and the precision, and saying what to do when its memory runs out."""

import ctypes
import platform
import re
from collections.abc import Iterator
from contextlib import contextmanager

import torch

from cdg_parlai.core.errors import CdgError

DTYPES = {"fp32": torch.float32, "bf16": torch.bfloat16, "fp16": torch.float16}
_OUT_OF_MEMORY = re.compile("out of memory|can't allocate memory|not enough memory")


def choose_device(allow_accelerator: bool = True, gpu: int = -1) -> torch.device:
    if allow_accelerator and torch.cuda.is_available():
        return torch.device("cuda", gpu if gpu >= 0 else torch.cuda.current_device())
    if allow_accelerator and torch.backends.mps.is_available():
        return torch.device("mps")
    return torch.device("cpu")


def choose_dtype(name: str, device: torch.device) -> torch.dtype:
    """The precision asked for, or fp32 where the hardware would emulate it, which is slower."""
    if name == "auto":
        name = "fp32" if device.type == "mps" else "bf16"
    return DTYPES[name] if is_native(DTYPES[name], device) else torch.float32


def is_native(dtype: torch.dtype, device: torch.device) -> bool:
    if dtype == torch.float32 or device.type == "mps":
        return True
    if device.type == "cuda":
        return dtype == torch.float16 or torch.cuda.is_bf16_supported(including_emulation=False)
    if dtype == torch.bfloat16:
        return torch.cpu._is_avx512_bf16_supported()
    return torch.backends.mkldnn.is_available() and torch.ops.mkldnn._is_mkldnn_fp16_supported()


def release_freed_memory() -> None:
    """glibc would keep what a model's matrices took, long after they are gone."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)


@contextmanager
def explaining_lack_of_memory(device: torch.device) -> Iterator[None]:
    try:
        yield
    except RuntimeError as error:  # only CUDA has a class for it
        if not _OUT_OF_MEMORY.search(str(error)):
            raise
        raise CdgError(
            f"{device} ran out of memory, and any checkpoint is kept; lower --tokens-per-pass or "
            "add --gradient-checkpointing true, or lower --eval-batchsize or --batchsize when "
            "replies are written"
        ) from error
