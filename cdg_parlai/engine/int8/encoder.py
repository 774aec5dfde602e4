"""The layers of a BERT or a DeBERTa in 8 bits.

Each text is read apart, on one core. That needs no padding, and keeps every core busy through the
small steps between the products.
"""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from cdg_parlai.engine.int8 import product
from cdg_parlai.engine.int8.graph import Graph

_BLOCK = 16  # their channels are more even than a decoder's


class Int8Encoder:
    """probe: runs the layers on some text. positions: as in `Deberta`.

    only_first: a text's result is its first token's state alone.
    """

    def __init__(
        self,
        layers: Sequence[Any],
        heads: int,
        probe: Callable[[], object],
        positions: Tensor | None = None,
        only_first: bool = False,
    ) -> None:
        matrices = [m for layer in layers for m in layer.modules() if isinstance(m, nn.Linear)]
        with product.noting_sizes(matrices) as self._sizes:
            probe()
        self._graph, self._heads = Graph(), heads
        hidden = self._graph.input("embedded")
        if positions is not None:
            for name in ("distances", "first", "end"):
                self._graph.input(name, np.int64)
        for depth, layer in enumerate(layers):
            own = None if positions is None else positions[depth]
            rows = [hidden, self._attend(hidden, layer.attention.self, own)]
            if only_first and depth == len(layers) - 1:
                rows = [self._graph.op("Gather", each, torch.tensor([0])) for each in rows]
            hidden = self._mlp(self._add_and_norm(rows[0], rows[1], layer.attention.output), layer)
        self._session = self._graph.session([hidden], threads=1)
        self._pool = ThreadPoolExecutor(torch.get_num_threads(), "encoder")
        del self._graph, self._sizes

    def __call__(self, texts: Sequence[Tensor], distances: Tensor | None = None) -> list[Tensor]:
        """texts: each one's embeddings, (tokens, width). distances: as in `Deberta`."""
        return list(self._pool.map(partial(self._read, distances), texts))

    def _read(self, distances: Tensor | None, embedded: Tensor) -> Tensor:
        inputs = {"embedded": embedded.detach().numpy()}
        if distances is not None:
            distances = distances[: len(embedded), : len(embedded)]
            first, end = distances[0, -1:].numpy(), distances[-1, :1].numpy() + 1
            every = np.repeat((distances.numpy() - first)[None, None], self._heads, axis=1)
            inputs |= {"distances": every, "first": first, "end": end}
        return torch.from_numpy(self._session.run(None, inputs)[0])

    def _mlp(self, hidden: str, layer: Any) -> str:
        inner = self._graph.op("com.microsoft.Gelu", self._dense(hidden, layer.intermediate.dense))
        return self._add_and_norm(hidden, inner, layer.output)

    def _attend(self, hidden: str, attention: Any, positions: Tensor | None) -> str:
        graph, op = self._graph, self._graph.op
        matrices = [each for each in attention.children() if isinstance(each, nn.Linear)]
        width = matrices[0].out_features // self._heads
        every = graph.reshape(self._dense(hidden, *matrices), 1, -1, 3 * self._heads, width)
        by_head = op("Transpose", every, perm=[0, 2, 1, 3])
        query, key, value = graph.split(by_head, [self._heads] * 3)
        scale = (width if positions is None else 3 * width) ** -0.5

        def score(queries: str, keys: str) -> str:
            return op("com.microsoft.FusedMatMul", queries, keys, transB=1, alpha=scale)

        scores = score(query, key)
        if positions is not None:  # only those that the text can reach
            reach = "first", "end", torch.tensor([1])
            as_query, as_key = (op("Slice", each, *reach) for each in positions)
            for axis, own in ((3, score(query, as_key)), (2, score(as_query, key))):
                scores = op("Add", scores, op("GatherElements", own, "distances", axis=axis))
        mixed = op("Transpose", op("MatMul", op("Softmax", scores), value), perm=[0, 2, 1, 3])
        return graph.reshape(mixed, -1, self._heads * width)

    def _add_and_norm(self, hidden: str, rows: str, part: Any) -> str:
        total, norm = self._graph.op("Add", hidden, self._dense(rows, part.dense)), part.LayerNorm
        return self._graph.op("LayerNormalization", total, norm.weight, norm.bias, epsilon=norm.eps)

    def _dense(self, rows: str, *matrices: nn.Linear) -> str:
        weight = torch.cat([each.weight for each in matrices])
        bias = torch.cat([each.bias for each in matrices])
        return product.multiply(self._graph, rows, weight, bias, self._sizes[matrices[0]], _BLOCK)
