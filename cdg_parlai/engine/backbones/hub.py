"""A pretrained model's files, from the Hugging Face hub or a folder."""

import hashlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from huggingface_hub import hf_hub_download
from huggingface_hub.utils import EntryNotFoundError
from torch import Tensor

from cdg_parlai.core.errors import CdgError


def find_file(name: str, filename: str) -> Path | None:
    if Path(name).is_dir():
        return Path(name, filename) if Path(name, filename).is_file() else None
    try:
        return Path(hf_hub_download(name, filename))
    except EntryNotFoundError:
        return None


def fingerprint(weights: Iterable[Tensor]) -> str:
    """Identify weights by a sample of each matrix, whatever their names, order or folder."""
    samples = {
        str(weight.flatten()[:: max(1, weight.numel() // 64)].bfloat16().tolist())
        for weight in weights
        if weight.dim() == 2
    }
    return hashlib.sha256("".join(sorted(samples)).encode()).hexdigest()[:16]


@contextmanager
def explaining_failure(name: str, flag: str = "--backbone") -> Iterator[None]:
    try:
        yield
    except Exception as error:  # the hub, safetensors and tokenizers share no narrower class
        reason = str(error).strip().partition("\n")[0]
        raise CdgError(
            f"cannot load {name}. Pass {flag} a Hugging Face model that this "
            f"machine can download, or a folder that holds a copy. ({reason})"
        ) from error
