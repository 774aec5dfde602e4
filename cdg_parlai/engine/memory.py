"""The keys and values of the last prompt, so that the next reads only where it differs.

A chat's earlier turns, the task prompt and a passage are then read once.
"""

import torch
from torch import Tensor

from cdg_parlai.engine.attention import Attention
from cdg_parlai.engine.layout import Layout


class Memory:
    """Holds a layout's first path. It is valid only while the backbone's weights stay the same."""

    def __init__(self) -> None:
        self._embeddings: Tensor | None = None
        self._layers: list[Tensor] = []  # each (2, tokens, key heads, head width)

    def known(self, layout: Layout) -> int:
        """How many of the layout's first tokens it holds."""
        if self._embeddings is None:
            return 0
        size = min(_first_path(layout), len(self._embeddings))
        return _leading((layout.embeddings[:size] == self._embeddings[:size]).all(dim=1))

    def recalling(self, layout: Layout, known: int, attention: Attention) -> Attention:
        """Wrap the attention of the tokens after `known`, to supply the rest and to keep them."""
        size, old = _first_path(layout), self._layers
        self._embeddings, self._layers = None, []  # until `keep`, in case the pass fails

        def recall(layer: int, queries: Tensor, keys: Tensor, values: Tensor) -> Tensor:
            states = torch.stack([keys, values])
            if known:
                states = torch.cat([old[layer][:, :known], states], dim=1)
            self._layers.append(states[:, :size].clone())
            return attention(layer, queries, states[0], states[1])

        return recall

    def keep(self, layout: Layout) -> None:
        """Call it once the layout has been read."""
        self._embeddings = layout.embeddings[: _first_path(layout)].detach().clone()

    def copy_to(self, shelf: Tensor, known: int) -> None:
        """shelf: (layers, 2, 1, key heads, slots, width), as in a store."""
        for slots, states in zip(shelf, self._layers, strict=False):
            slots[:, 0, :, :known] = states[:, :known].transpose(1, 2)

    def copy_from(self, shelf: Tensor, layout: Layout) -> None:
        """Keep a layout that has been read into `shelf`."""
        self._layers = list(shelf[:, :, 0, :, : _first_path(layout)].clone().transpose(2, 3))
        self.keep(layout)


def _first_path(layout: Layout) -> int:
    """A token whose position is its index sees every token before it."""
    return _leading(layout.positions == torch.arange(layout.size))


def _leading(flags: Tensor) -> int:
    return int(flags.cumprod(dim=0).sum())
