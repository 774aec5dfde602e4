"""T5's forward pass with no padding, whose decoder reads trees.

Several targets of one source then share its keys and values, and any beginning of their own.
"""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import scaled_dot_product_attention

from cdg_parlai.engine.layout import Layout


def is_supported(config: Any) -> bool:
    return config.model_type == "t5"


def read(
    model: Any, sources: Sequence[Tensor], targets: Sequence[tuple[int, Layout]]
) -> Sequence[Tensor]:
    """Each target's states before the head. A target is a source's number and its own tree."""
    encoded, lengths = _encode(model.encoder, sources), list(map(len, sources))
    owners, layouts = zip(*targets, strict=True)
    sizes = [layout.size for layout in layouts]
    relative = _relative_bias(model.decoder, max(int(own.positions.max()) for own in layouts) + 1)
    biases = [_tree_bias(relative, layout) for layout in layouts]
    hidden = torch.cat([layout.embeddings for layout in layouts])
    for own, cross, mlp in (block.layer for block in model.decoder.block):
        hidden = hidden + _self_attention(own, hidden, sizes, biases)
        attention = cross.EncDecAttention
        keys, values = (_heads(attention, name, encoded, lengths) for name in "kv")
        queries = _heads(attention, "q", cross.layer_norm(hidden), sizes)
        seen = [(keys[at], values[at], None) for at in owners]
        hidden = mlp(hidden + _attend(attention, queries, seen))
    config = model.config
    is_scaled = getattr(config, "scale_decoder_outputs", config.tie_word_embeddings)
    hidden = model.decoder.final_layer_norm(hidden) * (config.d_model**-0.5 if is_scaled else 1)
    return hidden.split(sizes)


def _encode(encoder: Any, sources: Sequence[Tensor]) -> Tensor:
    hidden, lengths = torch.cat(list(sources)), list(map(len, sources))
    relative = _relative_bias(encoder, max(lengths))
    biases = [relative[:, :, :length, :length] for length in lengths]
    for own, mlp in (block.layer for block in encoder.block):
        hidden = mlp(hidden + _self_attention(own, hidden, lengths, biases))
    return encoder.final_layer_norm(hidden)


def _relative_bias(stack: Any, length: int) -> Tensor:
    """(1, heads, query, key). The first layer holds it for all."""
    return stack.block[0].layer[0].SelfAttention.compute_bias(length, length).contiguous()


def _tree_bias(relative: Tensor, layout: Layout) -> Tensor:
    tokens, positions = torch.arange(layout.size), layout.positions.to(relative.device)
    unseen = ~layout.mask(tokens, tokens).to(relative.device)
    return relative[:, :, positions[:, None], positions].masked_fill(unseen, -torch.inf)


def _self_attention(layer: Any, hidden: Tensor, sizes: list[int], biases: list[Tensor]) -> Tensor:
    attention, normed = layer.SelfAttention, layer.layer_norm(hidden)
    queries, keys, values = (_heads(attention, name, normed, sizes) for name in "qkv")
    return _attend(attention, queries, list(zip(keys, values, biases, strict=True)))


def _heads(attention: Any, name: str, rows: Tensor, sizes: list[int]) -> list[Tensor]:
    """A projection of each text's rows, as (1, heads, tokens, width)."""
    projected = getattr(attention, name)(rows).unflatten(1, (attention.n_heads, -1))
    return [each.transpose(0, 1)[None] for each in projected.split(sizes)]


def _attend(attention: Any, queries: list[Tensor], seen: Sequence[Any]) -> Tensor:
    """seen: each text's keys, values and bias."""
    mixed = [
        scaled_dot_product_attention(own, keys, values, bias, scale=1)[0].transpose(0, 1)
        for own, (keys, values, bias) in zip(queries, seen, strict=True)
    ]
    return attention.o(torch.cat(mixed).flatten(1))
