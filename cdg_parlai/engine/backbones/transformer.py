"""The GPT-2, Llama and Qwen families' forward pass, over a layout.

Matrix products run in the backbone's precision; the residual stream and the norms
stay in fp32.
"""

from collections.abc import Callable, Sequence
from functools import partial

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence

from cdg_parlai.engine.attention import Attention, TreeAttention, filling, seated
from cdg_parlai.engine.backbones.backbone import Reader
from cdg_parlai.engine.backbones.cached import CachedReader, CachingBackbone, Heads
from cdg_parlai.engine.backbones.products import PackedProduct, Projection
from cdg_parlai.engine.cache import Seating, TreeCache
from cdg_parlai.engine.layout import Layout, Segment
from cdg_parlai.engine.memory import Memory

_MOST_PACKED_WEIGHTS = 500_000_000  # past it, a second copy would crowd a laptop's memory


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
        self._heads, self.epsilon = heads, epsilon

    @property
    def every_gain(self) -> Tensor:
        query, key = self.gains
        return torch.cat([query.expand(self._heads.queries, -1), key.expand(self._heads.keys, -1)])

    def forward(self, heads: Tensor) -> Tensor:
        normed = nn.functional.rms_norm(heads.float(), heads.shape[-1:], eps=self.epsilon)
        return (normed * self.every_gain).to(heads.dtype)


class Transformer(CachingBackbone):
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
        super().__init__(embedding, head, window, dtype, len(layers), heads)
        self.attentions = nn.ModuleList(attention for attention, _ in layers)
        self.mlps = nn.ModuleList(mlp for _, mlp in layers)
        self.final_norm = final_norm
        self.activation = activation
        self.position_embedding = position_embedding
        self.rotary_frequencies: Tensor | None
        self.register_buffer("rotary_frequencies", rotary_frequencies, persistent=False)
        self.head_norms = nn.ModuleList(head_norms)  # each layer's, of its queries and keys
        self.layers = list(layers)
        self._memory: Memory | None = None

    def remember_prompts(self) -> None:
        self._memory = Memory()

    def pack(self) -> None:
        is_small = sum(weight.numel() for weight in self.parameters()) <= _MOST_PACKED_WEIGHTS
        if is_small and PackedProduct.suits(self.device, self.dtype):
            for projection in self.modules():
                if isinstance(projection, Projection):
                    projection.product = PackedProduct()
            self.head_product = PackedProduct()

    def read(self, layout: Layout, wanted: Sequence[int]) -> Tensor:
        return self(layout.embeddings, layout.positions, self._attention(layout), wanted)

    def start(self, prompts: Sequence[Sequence[Segment]]) -> Reader:
        leaves = [leaf for rows in prompts for leaf in rows]
        layout = Layout(leaves)
        cache, owned = self._new_cache(layout, prompts)
        wanted = [layout.last(leaf) for leaf in leaves]
        memory = self._memory or Memory()
        known = min(memory.known(layout), *wanted)
        attention = filling(cache, owned, self._attention(layout, known))
        attention = memory.recalling(layout, known, attention)
        wanted = [token - known for token in wanted]
        hidden = self(layout.embeddings[known:], layout.positions[known:], attention, wanted)
        memory.keep(layout)
        return CachedReader(self, cache, hidden, prompts)

    def step(self, stream: Tensor, positions: Tensor, seating: Seating) -> Tensor:
        return self(stream, positions, seated(seating, self.heads.group))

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

        for depth, (attention, mlp) in enumerate(self.layers):
            is_last = depth == len(self.layers) - 1  # no later layer attends to the other tokens
            kept = list(wanted) if is_last and wanted is not None else None
            stream = mlp(attention(stream, partial(mix, depth), kept), self.activation)
        return self.final_norm(stream)

    def _new_cache(
        self, layout: Layout, prompts: Sequence[Sequence[Segment]]
    ) -> tuple[TreeCache, Tensor]:
        """And which of the layout's tokens go in each prompt's slots: (prompts, slots)."""
        owned = [
            torch.tensor(sorted({token for leaf in rows for token in layout.path(leaf)}))
            for rows in prompts
        ]
        visible = [
            layout.mask(torch.tensor([layout.last(leaf) for leaf in rows]), tokens)
            for rows, tokens in zip(prompts, owned, strict=True)
        ]
        slots = pad_sequence(owned, batch_first=True).to(self.device)
        return TreeCache(self.store(), visible), slots

    def _attention(self, layout: Layout, first: int = 0) -> Attention:
        return TreeAttention(layout, self.heads.group, self.dtype, self.device, first)

    def _rotation(self, positions: Tensor) -> Callable[[Tensor], Tensor]:
        if self.rotary_frequencies is None:
            return lambda heads: heads
        half, angles = self.heads.width // 2, positions[:, None, None] * self.rotary_frequencies
        cos = torch.cat([angles.cos(), angles.cos()], dim=-1).to(self.dtype)
        sin = torch.cat([-angles.sin(), angles.sin()], dim=-1).to(self.dtype)
        return lambda heads: torch.addcmul(heads * cos, heads.roll(half, dims=-1), sin)
