"""Attention over a layout, and over the cache that decoding grows from it.

Queries, keys and values are (tokens, heads, head width). Keys and values may have
fewer heads than the queries, each serving a group of them.
"""

from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn.functional import scaled_dot_product_attention

from cdg_parlai.engine.cache import Seating, TreeCache
from cdg_parlai.engine.layout import Layout

Attention = Callable[[int, Tensor, Tensor, Tensor], Tensor]  # layer, queries, keys, values

_CPU_BLOCK = 64  # small blocks skip more of the mask
_ACCELERATOR_BLOCK = 2048  # large blocks launch fewer kernels


def attend(queries: Tensor, keys: Tensor, values: Tensor, mask: Tensor) -> Tensor:
    """Attend with a group's heads as extra queries, so that keys are never repeated.

    queries: (batch, queries, heads, width); keys, values: (batch, key heads, keys, width);
    mask: (batch, 1, queries * group, keys).
    """
    grouped = queries.unflatten(2, (keys.shape[1], -1)).transpose(1, 2)
    mixed = scaled_dot_product_attention(grouped.flatten(2, 3), keys, values, attn_mask=mask)
    return mixed.unflatten(2, grouped.shape[2:4]).transpose(1, 2).flatten(2)


def bias(visible: Tensor, group: int, dtype: torch.dtype) -> Tensor:
    """(batch, queries, keys) booleans as the additive mask that `attend` takes."""
    visible = visible.repeat_interleave(group, dim=1)[:, None]
    return torch.zeros_like(visible, dtype=dtype).masked_fill_(~visible, -torch.inf)


class TreeAttention:
    """Attends block by block, each to the keys that it can see. Queries begin at `first`."""

    def __init__(
        self, layout: Layout, group: int, dtype: torch.dtype, device: torch.device, first: int
    ) -> None:
        self._size = _CPU_BLOCK if device.type == "cpu" else _ACCELERATOR_BLOCK
        # The CPU's fused kernel is faster in fp32 than in half precision.
        self._dtype = torch.float32 if device.type == "cpu" else dtype
        blocks = layout.blocks(self._size, first)
        self._keys = torch.cat([block.keys for block in blocks]).to(device)
        self._key_counts = [len(block.keys) for block in blocks]
        self._masks = [bias(block.mask[None].to(device), group, self._dtype) for block in blocks]

    def __call__(self, layer: int, queries: Tensor, keys: Tensor, values: Tensor) -> Tensor:
        blocks = zip(
            queries[None].to(self._dtype).split(self._size, dim=1),
            self._per_block(keys),
            self._per_block(values),
            self._masks,
            strict=True,
        )
        return torch.cat([attend(*block) for block in blocks], dim=1)[0].to(queries.dtype)

    def _per_block(self, states: Tensor) -> list[Tensor]:
        # One gather for all blocks: each gather's backward pass fills a whole-layout tensor.
        blocks = states.to(self._dtype).index_select(0, self._keys).split(self._key_counts)
        return [block.transpose(0, 1)[None] for block in blocks]


def filling(cache: TreeCache, owned: Tensor, attention: Attention) -> Attention:
    """Wrap the attention that reads a layout, to keep each prompt's `owned` keys and values."""

    def fill(layer: int, queries: Tensor, keys: Tensor, values: Tensor) -> Tensor:
        states = torch.stack([keys, values])[:, owned].transpose(2, 3)
        cache.store.states[layer][:, cache.index, :, : owned.shape[1]] = states
        return attention(layer, queries, keys, values)

    return fill


def seated(seating: Seating, group: int) -> Attention:
    """The attention of a decoding step, which keeps its tokens' keys and values."""
    mask, (shelves, slots, rows) = (
        bias(seating.visible, group, seating.states.dtype),
        seating.places,
    )

    def attention(layer: int, queries: Tensor, keys: Tensor, values: Tensor) -> Tensor:
        states = seating.states[layer, :, :, :, : mask.shape[3]]
        states[:, shelves, :, slots] = torch.stack([keys, values], dim=1)
        return attend(queries[seating.askers], states[0], states[1], mask)[shelves, rows]

    return attention
