"""Training in several processes, with the result that one would get from all their batches."""

from collections.abc import Sequence

import torch
from torch import Tensor, distributed


def is_shared_step() -> bool:
    return torch.is_grad_enabled() and distributed.is_available() and distributed.is_initialized()


def summed(counts: Tensor) -> Tensor:
    """`counts` added up over all workers. Each must call it equally often in a step."""
    if is_shared_step():
        distributed.all_reduce(counts := counts.clone())
    return counts


def batch_total(count: int, device: torch.device) -> float:
    """What a loss over `count` items is divided by: the workers' mean count, in a shared step."""
    if not is_shared_step():
        return count
    return summed(torch.tensor(count, device=device)).item() / distributed.get_world_size()


def average_gradients(weights: Sequence[Tensor]) -> None:
    """Once for each update, since workers cut their batches into different numbers of passes.

    A weight that no worker used keeps no gradient, so that the optimizer leaves it alone.
    """
    if not is_shared_step():
        return
    used = weights[0].new_tensor([weight.grad is not None for weight in weights])
    gradients = (torch.zeros_like(w) if w.grad is None else w.grad for w in weights)
    total = torch.cat([*(gradient.flatten() for gradient in gradients), used])
    distributed.all_reduce(total)
    *means, users = total.div_(distributed.get_world_size()).split(
        [*map(torch.numel, weights), len(used)]
    )
    for weight, mean, is_used in zip(weights, means, users.tolist(), strict=True):
        weight.grad = mean.view_as(weight) if is_used else None
