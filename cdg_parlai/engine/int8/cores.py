"""PyTorch's threads spin after each of its steps, on the cores that a graph needs next."""

from collections.abc import Iterator
from contextlib import contextmanager
from threading import local

import torch

_thread = local()


@contextmanager
def leaving_the_cores() -> Iterator[None]:
    """PyTorch keeps to one thread meanwhile. Tasks that take turns may leave in any order."""
    counts = vars(_thread).setdefault("counts", [])
    counts.append(torch.get_num_threads())
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(counts.pop())
