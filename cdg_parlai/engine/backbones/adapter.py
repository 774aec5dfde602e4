"""A low-rank adapter on every projection of a frozen backbone."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.utils.hooks import RemovableHandle

from cdg_parlai.engine.backbones.products import Projection


class _Update(nn.Module):
    def __init__(self, inputs: int, outputs: int, rank: int) -> None:
        super().__init__()
        self.down = nn.Parameter(torch.randn(inputs, rank) / inputs**0.5)
        self.up = nn.Parameter(torch.zeros(rank, outputs))

    def forward(self, inputs: Tensor, outputs: Tensor) -> Tensor:
        low = inputs.flatten(0, -2) @ self.down.to(inputs.dtype)
        return outputs.flatten(0, -2).addmm(low, self.up.to(inputs.dtype)).view_as(outputs)


class Adapter(nn.Module):
    """Adds `x @ down @ up` to each projection, starting from zero."""

    def __init__(self, backbone: nn.Module, rank: int) -> None:
        super().__init__()
        self.updates: Any = nn.ModuleList()
        self._hooks: dict[nn.Module, tuple[_Update, RemovableHandle]] = {}
        for module in backbone.modules():
            if isinstance(module, nn.Linear):
                self._attach(module, _Update(module.in_features, module.out_features, rank))
            elif type(module).__name__ == "Conv1D":  # transformers' transposed Linear
                inputs, outputs = module.get_parameter("weight").shape
                self._attach(module, _Update(inputs, outputs, rank))

    def _attach(self, projection: nn.Module, update: _Update) -> None:
        def adapt(_: Any, inputs: tuple[Tensor], outputs: Tensor) -> Tensor:
            return update(inputs[0], outputs)

        self.updates.append(update)
        self._hooks[projection] = update, projection.register_forward_hook(adapt)

    @torch.no_grad()
    def merge(self, everywhere: bool = False) -> None:
        """Add the updates to the matrices, for good. They then cost nothing.

        Unless `everywhere`, that is only done in our own forward pass, which ties no matrix.
        """
        for projection, (update, hook) in list(self._hooks.items()):
            if isinstance(projection, nn.Linear if everywhere else Projection):
                merged = projection.weight + (update.down @ update.up).T
                projection.weight.data = merged.to(projection.weight.dtype).contiguous()
                hook.remove()
                del self._hooks[projection]  # or the matrix would outlive its backbone

    @torch.no_grad()
    def cancel(self, other: "Adapter") -> None:
        """Also take back, for good, what `other` adds. This one sits on a twin of its backbone."""
        for own, others in zip(self.updates, other.updates, strict=True):
            own.down.data = torch.cat([own.down, others.down], dim=1)
            own.up.data = torch.cat([own.up, -others.up])
