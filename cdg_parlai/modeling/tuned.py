"""A model of which only a part is trained, and so saved."""

from torch import Tensor, nn


class Tuned(nn.Module):
    def trained_weights(self) -> dict[str, Tensor]:
        return {name: weight for name, weight in self.named_parameters() if weight.requires_grad}
