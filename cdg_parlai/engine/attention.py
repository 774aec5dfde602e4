"""Attention over a layout, and over the cache that decoding grows from it.

Queries, keys and values are (tokens, heads, head width). Keys and values may have
fewer heads than the queries, each serving a group of them.
"""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor
from torch.nn.functional import scaled_dot_product_attention
from torch.nn.utils.rnn import pad_sequence

from cdg_parlai.engine.layout import Layout, Segment

Attention = Callable[[int, Tensor, Tensor, Tensor], Tensor]  # layer, queries, keys, values

_CPU_BLOCK = 64  # small blocks skip more of the mask
_ACCELERATOR_BLOCK = 2048  # large blocks launch fewer kernels
_ROOM = 64  # tokens: most replies end before the cache has to grow


def attend(queries: Tensor, keys: Tensor, values: Tensor, mask: Tensor) -> Tensor:
    """Attend with a group's heads as extra queries, so that keys are never repeated.

    queries: (batch, queries, heads, width); keys, values: (batch, key heads, keys, width);
    mask: (batch, 1, queries * group, keys).
    """
    grouped = queries.unflatten(2, (keys.shape[1], -1)).transpose(1, 2)
    mixed = scaled_dot_product_attention(grouped.flatten(2, 3), keys, values, attn_mask=mask)
    return mixed.unflatten(2, grouped.shape[2:4]).transpose(1, 2).flatten(2)


def _bias(visible: Tensor, group: int, dtype: torch.dtype) -> Tensor:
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
        self._masks = [_bias(block.mask[None].to(device), group, self._dtype) for block in blocks]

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


class TreeCache:
    """One cache per prompt, shared by all its rows; a mask says what each row sees.

    So guidance branches and beams hold one copy of the history, and reordering
    beams moves only the mask.
    """

    def __init__(
        self, layout: Layout, prompts: Sequence[Sequence[Segment]], group: int, device: torch.device
    ) -> None:
        owned = [
            torch.tensor(sorted({token for leaf in rows for token in layout.path(leaf)}))
            for rows in prompts
        ]
        visible = [
            layout.mask(torch.tensor([layout.last(leaf) for leaf in rows]), tokens).T
            for rows, tokens in zip(prompts, owned, strict=True)
        ]
        self._owned = pad_sequence(owned, batch_first=True).to(device)  # (prompts, slots)
        self._visible = pad_sequence(visible, batch_first=True).mT.to(device)
        self._group = group
        self._layers: list[Tensor] = []  # each (2, prompts, key heads, slots, width)

    @property
    def states(self) -> list[Tensor]:
        """Views of each layer's slots that are in use."""
        return [layer[:, :, :, : self._visible.shape[2]] for layer in self._layers]

    @property
    def mask(self) -> Tensor:
        return _bias(self._visible, self._group, self._layers[0].dtype)

    def filling(self, attention: Attention) -> Attention:
        """Wrap the attention that reads the layout, to keep its keys and values."""

        def fill(layer: int, queries: Tensor, keys: Tensor, values: Tensor) -> Tensor:
            states = torch.stack([keys, values])[:, self._owned].transpose(2, 3)
            self._layers.append(_with_room(states, self._visible.shape[1]))
            return attention(layer, queries, keys, values)

        return fill

    def extend(self, prompts: Tensor, origins: Tensor) -> Attention:
        """Add a slot for each new row, and return the attention that fills and reads them."""
        rows, old = origins.shape[1], self._visible.shape[2]
        if len(prompts) < len(self._visible):
            self._keep(prompts.tolist(), old)
        if old + rows > self._layers[0].shape[3]:
            self._layers = [_with_room(states[:, :, :, :old], rows) for states in self._layers]
        own_slot = torch.eye(rows, dtype=torch.bool, device=origins.device)
        self._visible = torch.cat(
            [self._visible[prompts[:, None], origins], own_slot.expand(len(prompts), -1, -1)], dim=2
        )
        mask = self.mask

        def attention(layer: int, queries: Tensor, keys: Tensor, values: Tensor) -> Tensor:
            states = self._layers[layer][:, :, :, : old + rows]
            new = torch.stack([keys, values]).unflatten(1, (-1, rows))
            states[:, :, :, old:] = new.transpose(2, 3)
            mixed = attend(queries.unflatten(0, (-1, rows)), states[0], states[1], mask)
            return mixed.flatten(0, 1)

        return attention

    def _keep(self, prompts: list[int], used: int) -> None:
        """Copy only the prompts whose place changes."""
        places = [place for place, prompt in enumerate(prompts) if place != prompt]
        for states in self._layers if places else ():
            states[:, places, :, :used] = states[:, [prompts[place] for place in places], :, :used]
        self._layers = [states[:, : len(prompts)] for states in self._layers]


def _with_room(states: Tensor, rows: int) -> Tensor:
    """A layer's cache, with slots for `rows` rows to go on."""
    *others, used, width = states.shape
    roomy = states.new_empty(*others, used + max(rows * _ROOM, used // 4), width)
    roomy[:, :, :, :used] = states
    return roomy
