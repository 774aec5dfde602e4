"""Backbones that continue their prompts in our own cache, and so can share a step among readers."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor, nn

from cdg_parlai.engine import merging
from cdg_parlai.engine.backbones.backbone import Backbone, Reader
from cdg_parlai.engine.cache import Seating, Store, TreeCache
from cdg_parlai.engine.layout import Segment

_HEAD, _LAYERS = range(2)  # the stages of a merged step


@dataclass(frozen=True)
class Heads:
    queries: int
    keys: int
    width: int

    @property
    def group(self) -> int:
        return self.queries // self.keys


class _Step(NamedTuple):
    tokens: Tensor
    positions: Tensor
    cache: TreeCache


class CachingBackbone(Backbone):
    def __init__(
        self,
        embedding: nn.Module,
        head: nn.Linear,
        window: int,
        dtype: torch.dtype,
        depth: int,
        heads: Heads,
    ) -> None:
        super().__init__(embedding, head, window, dtype)
        self.depth, self.heads = depth, heads

    @abstractmethod
    def step(self, stream: Tensor, positions: Tensor, seating: Seating) -> Tensor:
        """Read embeddings, (tokens, width), into their seats. Returns their hidden states."""

    def new_store(self) -> Store:
        shape = self.depth, 2, 1, self.heads.keys, 0, self.heads.width
        return Store(torch.zeros(shape, dtype=self.dtype, device=self.device))

    def store(self) -> Store:
        return merging.shared(self, self.new_store)

    def logits(self, hidden: Tensor) -> Tensor:
        rows = merging.together(self._merged_heads, hidden.flatten(0, -2), _HEAD)
        return rows.unflatten(0, hidden.shape[:-1])

    def advance(self, tokens: Tensor, positions: Tensor, cache: TreeCache) -> Tensor:
        return merging.together(self._merged_steps, _Step(tokens, positions, cache), _LAYERS)

    def _merged_heads(self, parts: list[Tensor]) -> Sequence[Tensor]:
        logits = self.head_of(torch.cat(parts))
        return [logits] if len(parts) == 1 else logits.split(list(map(len, parts)))

    def _merged_steps(self, steps: list[_Step]) -> Sequence[Tensor]:
        tokens, positions, caches = zip(*steps, strict=True)
        seating = caches[0].store.seat(caches)
        hidden = self.step(self.embed(torch.cat(tokens)), torch.cat(positions), seating)
        return hidden.split(list(map(len, tokens)))


class CachedReader(Reader):
    backbone: CachingBackbone

    def __init__(
        self,
        model: CachingBackbone,
        cache: TreeCache,
        hidden: Tensor,
        prompts: Sequence[Sequence[Segment]],
    ) -> None:
        lengths = [[leaf.end for leaf in rows] for rows in prompts]
        self.cache, self.lengths = cache, torch.tensor(lengths, device=model.device)
        super().__init__(model, hidden.unflatten(0, self.lengths.shape))

    def read(self, prompts: Tensor, origins: Tensor, tokens: Tensor) -> Tensor:
        positions = self.lengths[prompts[:, None], origins]
        self.lengths = positions + 1
        self.cache.extend(prompts, origins)
        return self.backbone.advance(tokens.flatten(), positions.flatten(), self.cache)
