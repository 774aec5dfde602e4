"""From losses to a change in the weights: scaling, averaging over workers and clipping."""

import torch
from torch import Tensor

from cdg_parlai.core.errors import CdgError
from cdg_parlai.engine.workers import average_gradients

_NOT_FINITE = (
    "is not finite, and the last checkpoint is kept; lower --learningrate or use --dtype fp32"
)


class Updater:
    """batches: how many add up to an update. clip: the most that a group's gradient may be."""

    def __init__(
        self, optimizer: torch.optim.Optimizer, is_fp16: bool, batches: int, clip: float
    ) -> None:
        self.optimizer, self._batches = optimizer, batches
        self._clip = clip if clip > 0 else torch.inf
        self._weights = [weight for group in optimizer.param_groups for weight in group["params"]]
        self.scaler = torch.amp.GradScaler(self._weights[0].device.type, enabled=is_fp16)

    def backward(self, loss: Tensor) -> None:
        """Add the gradient of a batch's loss, or of a part of it."""
        if not loss.isfinite():
            raise CdgError(f"the loss {_NOT_FINITE}")
        self.scaler.scale(loss / self._batches).backward()

    def step(self) -> float:
        """Returns the gradient's norm."""
        average_gradients(self._weights)
        self.scaler.unscale_(self.optimizer)
        groups = (group["params"] for group in self.optimizer.param_groups)
        norm = torch.stack(
            [torch.nn.utils.clip_grad_norm_(each, self._clip) for each in groups]
        ).norm()
        if not (self.scaler.is_enabled() or norm.isfinite()):  # the scaler skips such a step
            raise CdgError(f"the gradient {_NOT_FINITE}")
        self.scaler.step(self.optimizer)
        self.scaler.update()
        return norm.item()
