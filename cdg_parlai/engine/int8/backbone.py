"""A trained transformer in 8 bits. It reads and writes as the original does, but cannot learn."""

from collections.abc import Sequence
from contextlib import AbstractContextManager

import torch
from torch import Tensor, nn

from cdg_parlai.engine.backbones.backbone import Reader
from cdg_parlai.engine.backbones.cached import CachedReader, CachingBackbone
from cdg_parlai.engine.backbones.products import Projection
from cdg_parlai.engine.backbones.transformer import Transformer
from cdg_parlai.engine.cache import Newcomers, Seating, TreeCache, whole_lanes
from cdg_parlai.engine.int8 import product
from cdg_parlai.engine.int8.cores import leaving_the_cores
from cdg_parlai.engine.int8.graph import Graph
from cdg_parlai.engine.int8.layers import Layers
from cdg_parlai.engine.layout import Layout, Segment
from cdg_parlai.engine.memory import Memory

_PROBE_TOKENS = 64
_BLOCK = 256  # tokens that are read at a time


class Int8Transformer(CachingBackbone):
    IS_INT8 = True

    def __init__(self, model: Transformer) -> None:
        no_head = nn.Linear(model.head.shape[1], 1)
        shape = len(model.layers), model.heads
        super().__init__(model.embedding, no_head, model.window, torch.float32, *shape)
        self.vocabulary_size = model.vocabulary_size
        self.position_embedding = model.position_embedding
        self._memory = Memory()

        # Any text shows which channels are large; a vocabulary's early words are common ones.
        last = min(model.vocabulary_size - 1, 2000)
        probe = model.embed(torch.linspace(last / 8, last, min(_PROBE_TOKENS, model.window)))
        projections = (each for each in model.modules() if isinstance(each, Projection))
        with product.noting_sizes(projections) as sizes:
            hidden = model.read(Layout([Segment(probe)]), range(len(probe)))

        def multiply(graph: Graph, rows: str, matrix: nn.Linear) -> str:
            return product.multiply(graph, rows, matrix.weight, matrix.bias, sizes[matrix])

        self._layers, graph = Layers(model, multiply), Graph()
        head = model.head, model.head_bias, product.channel_sizes(hidden)
        self._head = graph.session([product.multiply(graph, graph.input("hidden"), *head)])

    def writing(self) -> AbstractContextManager[object]:
        return leaving_the_cores()

    def head_of(self, rows: Tensor) -> Tensor:
        return torch.from_numpy(self._head.run(None, {"hidden": rows.detach().numpy()})[0])

    def step(self, stream: Tensor, positions: Tensor, seating: Seating) -> Tensor:
        if self.position_embedding is not None:
            stream = stream + self.position_embedding(positions)
        return self._layers(stream, positions, seating)

    def read(self, layout: Layout, wanted: Sequence[int]) -> Tensor:
        """A block at a time, each with only the keys that it can see."""
        hidden, held, states = [], torch.arange(0), self.new_store().states
        for block in layout.blocks(_BLOCK):
            earlier, new = block.keys.split([len(block.keys) - len(block.mask), len(block.mask)])
            kept, held = states[..., torch.searchsorted(held, earlier), :], block.keys
            states = nn.functional.pad(kept, (0, 0, 0, whole_lanes(len(held)) - len(earlier)))
            hidden.append(self._read_into(states, layout, new, block.mask))
        return torch.cat(hidden)[list(wanted)]

    def start(self, prompts: Sequence[Sequence[Segment]]) -> Reader:
        """Each prompt is read apart, from where it differs from the one before."""
        layouts = list(map(Layout, prompts))
        ends = [
            torch.tensor(list(map(own.last, rows)))
            for own, rows in zip(layouts, prompts, strict=True)
        ]
        pairs = zip(layouts, ends, strict=True)
        cache = TreeCache(self.store(), [own.mask(at, torch.arange(own.size)) for own, at in pairs])
        hidden = torch.cat(list(map(self._fill, cache.shelf_views(), layouts, ends)))
        return CachedReader(self, cache, hidden, prompts)

    def _fill(self, states: Tensor, layout: Layout, ends: Tensor) -> Tensor:
        known, hidden = min(self._memory.known(layout), int(ends.min())), []
        self._memory.copy_to(states, known)
        for tokens in torch.arange(known, layout.size).split(_BLOCK):
            visible = layout.mask(tokens, torch.arange(int(tokens[-1]) + 1))
            hidden.append(self._read_into(states, layout, tokens, visible))
        self._memory.copy_from(states, layout)
        return torch.cat(hidden)[ends - known]

    def _read_into(self, states: Tensor, layout: Layout, tokens: Tensor, visible: Tensor) -> Tensor:
        slots = torch.arange(visible.shape[1])[None, -len(tokens) :]
        seating = Seating.of(states, [Newcomers(torch.tensor([0]), slots, visible[None])])
        return self.step(layout.embeddings[tokens], layout.positions[tokens], seating)
