"""The GPT-2, Llama and Qwen families' forward pass, over a layout.

Matrix products run in the backbone's precision; the residual stream and the norms
stay in fp32.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import torch
from torch import Tensor, nn

from cdg_parlai.engine.attention import Attention, TreeAttention, TreeCache
from cdg_parlai.engine.backbones.backbone import Backbone, Reader
from cdg_parlai.engine.backbones.products import Int8Product, PackedProduct, Product, Projection
from cdg_parlai.engine.layout import Layout, Segment
from cdg_parlai.engine.memory import Memory

_MOST_PACKED_WEIGHTS = 500_000_000  # past it, a second copy would crowd a laptop's memory
_PROBE_TOKENS = 64


@dataclass(frozen=True)
class Heads:
    queries: int
    keys: int
    width: int

    @property
    def group(self) -> int:
        return self.queries // self.keys


class Sublayer(nn.Module):
    """Half a layer: a norm, and a projection on each side of the mixing."""

    def __init__(self, norm: nn.Module, widen: Projection, narrow: Projection) -> None:
        super().__init__()
        self.norm, self.widen, self.narrow = norm, widen, narrow

    def forward(
        self, stream: Tensor, mix: Callable[[Tensor], Tensor], wanted: list[int] | None = None
    ) -> Tensor:
        mixed = mix(self.widen(self.norm(stream).to(self.widen.weight.dtype)))
        if wanted is not None:
            stream, mixed = stream[wanted], mixed[wanted]
        return stream + self.narrow(mixed)


class HeadNorm(nn.Module):
    """An RMS norm within each head, with one gain for all queries and another for all keys."""

    def __init__(self, query_gain: Tensor, key_gain: Tensor, heads: Heads, epsilon: float) -> None:
        super().__init__()
        self.gains = nn.Parameter(torch.stack([query_gain, key_gain]).float())
        self._heads, self._epsilon = heads, epsilon

    def forward(self, heads: Tensor) -> Tensor:
        query, key = self.gains
        gains = torch.cat([query.expand(self._heads.queries, -1), key.expand(self._heads.keys, -1)])
        normed = nn.functional.rms_norm(heads.float(), heads.shape[-1:], eps=self._epsilon)
        return (normed * gains).to(heads.dtype)


class Transformer(Backbone):
    """A pre-norm decoder, with learned positions or else rotary ones."""

    def __init__(
        self,
        *,
        embedding: nn.Module,
        layers: Sequence[tuple[Sublayer, Sublayer]],
        final_norm: nn.Module,
        head: nn.Linear,
        heads: Heads,
        activation: Callable[[Tensor], Tensor],
        window: int,
        dtype: torch.dtype,
        position_embedding: nn.Module | None = None,
        rotary_frequencies: Tensor | None = None,
        head_norms: Sequence[nn.Module] = (),
    ) -> None:
        super().__init__(embedding, head, window, dtype)
        self.attentions = nn.ModuleList(attention for attention, _ in layers)
        self.mlps = nn.ModuleList(mlp for _, mlp in layers)
        self.final_norm = final_norm
        self.heads = heads
        self.activation = activation
        self.position_embedding = position_embedding
        self.rotary_frequencies: Tensor | None
        self.register_buffer("rotary_frequencies", rotary_frequencies, persistent=False)
        self.head_norms = nn.ModuleList(head_norms)  # each layer's, of its queries and keys
        self._layers = list(layers)
        self._memory: Memory | None = None

    def remember_prompts(self) -> None:
        self._memory = Memory()

    def pack(self) -> None:
        is_small = sum(weight.numel() for weight in self.parameters()) <= _MOST_PACKED_WEIGHTS
        if is_small and PackedProduct.suits(self.device, self.dtype):
            self._multiply_by(PackedProduct)

    @torch.no_grad()
    def quantize(self) -> None:
        """Replace the matrices by int8 ones, for good. It needs fp32 on a CPU with oneDNN."""
        projections = self._multiply_by(Int8Product)
        # Any text shows which channels are large; a vocabulary's early words are common ones.
        last = min(self.vocabulary_size - 1, 2000)
        probe = torch.linspace(last / 8, last, min(_PROBE_TOKENS, self.window))
        self.logits(self.read(Layout([Segment(self.embed(probe))]), range(len(probe))))
        for projection in projections:
            projection.weight.data = projection.weight.new_empty(0)
        if self.head is not self.embedding.weight:
            self.head.data = self.head.new_empty(0)

    def _multiply_by(self, product: Callable[[], Product]) -> list[Projection]:
        projections = [module for module in self.modules() if isinstance(module, Projection)]
        for projection in projections:
            projection.product = product()
        self.head_product = product()
        return projections

    def read(self, layout: Layout, wanted: Sequence[int]) -> Tensor:
        return self(layout.embeddings, layout.positions, self._attention(layout), wanted)

    def start(self, prompts: Sequence[Sequence[Segment]]) -> Reader:
        leaves = [leaf for rows in prompts for leaf in rows]
        layout = Layout(leaves)
        cache = TreeCache(layout, prompts, self.heads.group, self.device)
        wanted = [layout.last(leaf) for leaf in leaves]
        memory = self._memory or Memory()
        known = min(memory.known(layout), *wanted)
        attention = memory.recalling(layout, known, cache.filling(self._attention(layout, known)))
        wanted = [token - known for token in wanted]
        hidden = self(layout.embeddings[known:], layout.positions[known:], attention, wanted)
        memory.keep(layout)
        lengths = torch.tensor(
            [[leaf.end for leaf in rows] for rows in prompts], device=self.device
        )
        return CachedReader(self, cache, hidden, lengths)

    def forward(
        self,
        stream: Tensor,
        positions: Tensor,
        attend: Attention,
        wanted: Sequence[int] | None = None,
    ) -> Tensor:
        """stream: (tokens, width) embeddings. Returns the hidden states of `wanted`, or all."""
        positions = positions.to(self.device)
        if self.position_embedding is not None:
            stream = stream + self.position_embedding(positions)
        rotate = self._rotation(positions)
        queries, keys = self.heads.queries, self.heads.keys

        def mix(depth: int, widened: Tensor) -> Tensor:
            heads = widened.unflatten(1, (-1, self.heads.width))
            positional, values = heads.split([queries + keys, keys], dim=1)
            if self.head_norms:
                positional = self.head_norms[depth](positional)
            rotated = rotate(positional).split([queries, keys], dim=1)
            return attend(depth, rotated[0], rotated[1], values)

        for depth, (attention, mlp) in enumerate(self._layers):
            is_last = depth == len(self._layers) - 1  # no later layer attends to the other tokens
            kept = list(wanted) if is_last and wanted is not None else None
            stream = mlp(attention(stream, partial(mix, depth), kept), self.activation)
        return self.final_norm(stream)

    def _attention(self, layout: Layout, first: int = 0) -> Attention:
        return TreeAttention(layout, self.heads.group, self.dtype, self.device, first)

    def _rotation(self, positions: Tensor) -> Callable[[Tensor], Tensor]:
        if self.rotary_frequencies is None:
            return lambda heads: heads
        half, angles = self.heads.width // 2, positions[:, None, None] * self.rotary_frequencies
        cos = torch.cat([angles.cos(), angles.cos()], dim=-1).to(self.dtype)
        sin = torch.cat([-angles.sin(), angles.sin()], dim=-1).to(self.dtype)
        return lambda heads: torch.addcmul(heads * cos, heads.roll(half, dims=-1), sin)


class CachedReader(Reader):
    def __init__(
        self, model: Transformer, cache: TreeCache, hidden: Tensor, lengths: Tensor
    ) -> None:
        super().__init__(model, hidden.unflatten(0, lengths.shape))
        self.cache = cache
        self.lengths = lengths  # (prompts, rows)

    def read(self, prompts: Tensor, origins: Tensor, tokens: Tensor) -> Tensor:
        positions = self.lengths[prompts[:, None], origins]
        self.lengths = positions + 1
        attention = self.cache.extend(prompts, origins)
        return self.backbone(self.backbone.embed(tokens.flatten()), positions.flatten(), attention)
