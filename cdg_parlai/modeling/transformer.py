"""The GPT-2 and Llama families' forward pass, over a layout and on transformers' weights.

Matrix products run in the backbone's precision; the residual stream and the norms
stay in fp32.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from cdg_parlai.modeling.attention import Attention, TreeAttention, TreeCache
from cdg_parlai.modeling.backbone import Backbone, Reader
from cdg_parlai.modeling.layout import Layout, Segment
from cdg_parlai.modeling.memory import Memory


@dataclass(frozen=True)
class Heads:
    queries: int
    keys: int
    width: int

    @property
    def group(self) -> int:
        return self.queries // self.keys


class Sublayer(nn.Module):
    """The weights of half a layer: a norm, and a projection on each side of the mixing."""

    def __init__(self, norm: nn.Module, widen: nn.Linear, narrow: nn.Linear) -> None:
        super().__init__()
        self.norm, self.widen, self.narrow = norm, widen, narrow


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
        rotary_base: float | None = None,
    ) -> None:
        super().__init__(embedding, head, window, dtype)
        self.attentions = nn.ModuleList(attention for attention, _ in layers)
        self.mlps = nn.ModuleList(mlp for _, mlp in layers)
        self.final_norm = final_norm
        self.heads = heads
        self.activation = activation
        self.position_embedding = position_embedding
        self.rotary_base = rotary_base
        self._layers = list(layers)
        self._memory: Memory | None = None
        for module in (*self.attentions.modules(), *self.mlps.modules()):
            if isinstance(module, nn.Linear):
                module.to(dtype)

    def remember_prompts(self) -> None:
        self._memory = Memory()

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
        lengths = torch.tensor([[leaf.end for leaf in rows] for rows in prompts])
        return _CachedStepper(self, cache, hidden, lengths)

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
        for depth, (attention, mlp) in enumerate(self._layers):
            heads = self._widen(attention, stream).unflatten(1, (-1, self.heads.width))
            positional, values = heads.split([queries + keys, keys], dim=1)
            rotated = rotate(positional).split([queries, keys], dim=1)
            mixed = attend(depth, rotated[0], rotated[1], values)
            if wanted is not None and depth == len(self._layers) - 1:
                # No later layer attends to the other tokens.
                stream, mixed = stream[list(wanted)], mixed[list(wanted)]
            stream = stream + attention.narrow(mixed)
            stream = stream + mlp.narrow(self.activation(self._widen(mlp, stream)))
        return self.final_norm(stream)

    def _widen(self, sublayer: Sublayer, stream: Tensor) -> Tensor:
        return sublayer.widen(sublayer.norm(stream).to(self.dtype))

    def _attention(self, layout: Layout, first: int = 0) -> Attention:
        return TreeAttention(layout, self.heads.group, self.dtype, self.device, first)

    def _rotation(self, positions: Tensor) -> Callable[[Tensor], Tensor]:
        if self.rotary_base is None:
            return lambda heads: heads
        half = self.heads.width // 2
        frequencies = self.rotary_base ** -(torch.arange(half, device=self.device) / half)
        angles = positions[:, None, None] * frequencies
        cos = torch.cat([angles.cos(), angles.cos()], dim=-1).to(self.dtype)
        sin = torch.cat([-angles.sin(), angles.sin()], dim=-1).to(self.dtype)
        return lambda heads: torch.addcmul(heads * cos, heads.roll(half, dims=-1), sin)


class _CachedStepper:
    def __init__(
        self, model: Transformer, cache: TreeCache, hidden: Tensor, lengths: Tensor
    ) -> None:
        self._model, self._cache = model, cache
        self._lengths = lengths  # (prompts, rows)
        self.hidden = hidden.unflatten(0, lengths.shape)
        self.logits = model.logits(self.hidden)

    def advance(self, prompts: Tensor, origins: Tensor, tokens: Tensor) -> None:
        model = self._model
        positions = self._lengths[prompts[:, None], origins]
        attention = self._cache.extend(prompts.to(model.device), origins.to(model.device))
        hidden = model(model.embed(tokens.flatten()), positions.flatten(), attention)
        self._lengths = positions + 1
        self.hidden = hidden.unflatten(0, tokens.shape)
        self.logits = model.logits(self.hidden)
