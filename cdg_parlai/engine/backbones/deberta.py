"""DeBERTa's forward pass over texts laid end to end, with no padding.

transformers projects all 512 relative positions in every layer of every pass, and scores each token
against them all. Here they are projected once, and a text meets only those that it can reach.
"""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn
from transformers.models.deberta_v2.modeling_deberta_v2 import make_log_bucket_position

WINDOW = 512


def is_supported(config: Any) -> bool:
    """Every model of DeBERTa's third version is."""
    wanted = {"model_type": "deberta-v2", "share_att_key": True, "position_biased_input": False}
    return (
        all(getattr(config, name, None) == value for name, value in wanted.items())
        and set(config.pos_att_type) == {"c2p", "p2c"}
        and not getattr(config, "conv_kernel_size", 0)
    )


class Deberta(nn.Module):
    """An adapter that is added later changes the words' projections, and not the positions'."""

    def __init__(self, model: Any) -> None:
        super().__init__()
        self.embeddings, self.layers = model.embeddings, model.encoder.layer
        self._int8: Any = None
        self._heads = model.config.num_attention_heads
        buckets, places = model.config.position_buckets, torch.arange(WINDOW)
        reach = model.encoder.max_relative_positions
        distances = make_log_bucket_position(places[:, None] - places, buckets, reach).long()
        self.distances: Tensor  # (query, key): the number of a relative position
        self.register_buffer("distances", (distances + buckets).clamp(0, 2 * buckets - 1), False)
        table, own = model.encoder.get_rel_embedding(), [x.attention.self for x in self.layers]
        projected = [torch.stack([x.query_proj(table), x.key_proj(table)]) for x in own]
        self.positions: Tensor  # (layers, 2, heads, positions, width)
        self.register_buffer("positions", self._by_head(torch.stack(projected)).contiguous(), False)

    def quantize(self, probe: Sequence[int]) -> None:
        """Run the layers in int8, for good. It needs fp32 on a CPU."""
        from cdg_parlai.engine.int8.encoder import Int8Encoder

        self._int8 = Int8Encoder(self.layers, self._heads, lambda: self([probe]), self.positions)
        del self.layers, self.positions

    def forward(self, texts: Sequence[Sequence[int]]) -> Sequence[Tensor]:
        """Each text's states, (tokens, width)."""
        tokens = torch.tensor([t for text in texts for t in text], device=self.distances.device)
        hidden = self.embeddings.LayerNorm(self.embeddings.word_embeddings(tokens))
        lengths = list(map(len, texts))
        if self._int8:
            return self._int8(hidden.split(lengths), self.distances)
        for layer, positions in zip(self.layers, self.positions, strict=True):
            own = layer.attention.self
            projections = own.query_proj, own.key_proj, own.value_proj
            parts = (self._by_head(each(hidden)).split(lengths, dim=1) for each in projections)
            attended = torch.cat(
                [self._attend(q, k, v, positions) for q, k, v in zip(*parts, strict=True)]
            )
            hidden = layer.attention.output(attended, hidden)
            hidden = layer.output(layer.intermediate(hidden), hidden)
        return hidden.split(lengths)

    def _attend(self, query: Tensor, key: Tensor, value: Tensor, positions: Tensor) -> Tensor:
        """From one text's (heads, tokens, width) to (tokens, heads * width)."""
        heads, length, width = query.shape
        distances = self.distances[:length, :length]
        first, last = int(distances[0, -1]), int(distances[-1, 0])
        as_query, as_key = positions[:, :, first : last + 1]
        distances = (distances - first).expand(heads, -1, -1)
        to_position = (query @ as_key.mT).gather(2, distances)
        from_position = (as_query @ key.mT).gather(1, distances)
        scale = (3 * width) ** -0.5
        scores = torch.baddbmm(to_position + from_position, query, key.mT, beta=scale, alpha=scale)
        return (scores.softmax(dim=2) @ value).transpose(0, 1).flatten(1)

    def _by_head(self, rows: Tensor) -> Tensor:
        return rows.unflatten(-1, (self._heads, -1)).transpose(-2, -3)
