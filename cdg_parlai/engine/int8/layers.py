"""`Transformer.forward` as a graph, which writes its keys and values into a cache in place."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor, nn

from cdg_parlai.engine.backbones.cached import Heads
from cdg_parlai.engine.backbones.transformer import HeadNorm, Transformer
from cdg_parlai.engine.cache import Seating
from cdg_parlai.engine.int8.graph import Graph

Multiply = Callable[[Graph, str, nn.Linear], str]


class Layers:
    def __init__(self, model: Transformer, multiply: Multiply) -> None:
        self._heads, self._frequencies = model.heads, model.rotary_frequencies
        self._caches = [f"{kind} {at}" for at in range(len(model.mlps)) for kind in "kv"]
        graph = Graph()
        hidden = _write(graph, model, multiply)
        self._session = graph.session([hidden, *(f"new {name}" for name in self._caches)])
        self._binding = self._session.io_binding()
        self._bound: object = None

    def __call__(self, stream: Tensor, positions: Tensor, seating: Seating) -> Tensor:
        """stream: (tokens, width). Returns every token's hidden state."""
        inputs = {"stream": stream.detach().numpy(), **_indices(seating, self._heads)}
        if self._frequencies is not None:
            angles = positions[:, None] * self._frequencies
            inputs |= {"cos": angles.cos().numpy(), "sin": angles.sin().numpy()}
            inputs["tokens"] = np.arange(len(stream))[:, None]
        inputs = {name: np.ascontiguousarray(each) for name, each in inputs.items()}
        for name, array in inputs.items():
            self._binding.bind_cpu_input(name, array)
        hidden = torch.empty(stream.shape)
        self._binding.bind_output("hidden", *_memory(hidden))
        self._bind(seating.states)
        self._session.run_with_iobinding(self._binding)
        return hidden

    def _bind(self, states: Tensor) -> None:
        """A cache's new version is bound to the old one's memory, so nothing is copied."""
        if self._bound != (where := (states.data_ptr(), states.shape, states.stride())):
            for name, cache in zip(self._caches, states.flatten(0, 1), strict=True):
                self._binding.bind_input(name, *_memory(cache))
                self._binding.bind_output(f"new {name}", *_memory(cache))
            self._bound = where


def _memory(tensor: Tensor) -> tuple[str, int, type, tuple[int, ...], int]:
    assert tensor.is_contiguous()
    return "cpu", 0, np.float32, tuple(tensor.shape), tensor.data_ptr()


def _indices(seating: Seating, heads: Heads) -> dict[str, np.ndarray]:
    """A group's heads attend as extra rows, as in `attend`."""
    shelves, slots, rows = seating.places.numpy()[:, :, None]
    queries, keys, group = np.arange(heads.queries), np.arange(heads.keys), heads.group
    askers = seating.askers.numpy().repeat(group, axis=1)[:, None]  # (shelves, 1, rows * group)
    members = keys[:, None] * group + np.arange(askers.shape[2]) % group
    visible = seating.visible.numpy()
    mask = np.full((*visible.shape[:2], seating.states.shape[4]), -np.inf, np.float32)
    mask[:, :, : visible.shape[2]][visible] = 0

    return {
        "written": _index(shelves, keys, slots)[:, :, None],
        "asking": _index(askers, members, 0),
        "answered": _index(shelves, queries // group, rows * group + queries % group),
        "mask": mask.repeat(group, axis=1)[:, None],
    }


def _index(*parts: np.ndarray | int) -> np.ndarray:
    index = np.empty((*np.broadcast(*parts).shape, len(parts)), np.int64)
    for axis, part in enumerate(parts):
        index[..., axis] = part
    return index


def _write(graph: Graph, model: Transformer, multiply: Multiply) -> str:
    stream, _ = graph.input("stream"), graph.input("mask")
    for name in ("written", "asking", "answered"):
        graph.input(name, np.int64)
    if model.rotary_frequencies is not None:
        graph.input("tokens", np.int64), graph.input("cos"), graph.input("sin")
    for depth, (attention, mlp) in enumerate(model.layers):
        widened = multiply(graph, _norm(graph, stream, attention.norm), attention.widen)
        mixed = _attend(graph, model, depth, widened)
        stream = graph.op("Add", stream, multiply(graph, mixed, attention.narrow))
        widened = multiply(graph, _norm(graph, stream, mlp.norm), mlp.widen)
        if (inner := mlp.narrow.in_features) == mlp.widen.out_features:
            mixed = graph.op("com.microsoft.FastGelu", widened)
        else:
            gate, gated = graph.split(widened, [inner, inner])
            mixed = graph.op("Mul", graph.op("com.microsoft.QuickGelu", gate, alpha=1.0), gated)
        stream = graph.op("Add", stream, multiply(graph, mixed, mlp.narrow))
    return graph.op("Identity", _norm(graph, stream, model.final_norm), name="hidden")


def _attend(graph: Graph, model: Transformer, depth: int, widened: str) -> str:
    heads = model.heads
    every = graph.reshape(widened, 0, -1, 1, heads.width)
    positional, values = graph.split(every, [heads.queries + heads.keys, heads.keys])
    if model.head_norms:
        positional = _norm(graph, positional, model.head_norms[depth])
    if model.rotary_frequencies is not None:
        positional = graph.op("com.microsoft.RotaryEmbedding", positional, "tokens", "cos", "sin")
    queries, keys = graph.split(positional, [heads.queries, heads.keys])
    keys, values = (
        graph.op("ScatterND", graph.input(name), "written", new, name=f"new {name}")
        for name, new in ((f"k {depth}", keys), (f"v {depth}", values))
    )
    asking, scale = graph.op("GatherND", queries, "asking"), heads.width**-0.5
    scores = graph.op("com.microsoft.FusedMatMul", asking, keys, transB=1, alpha=scale)
    mixed = graph.op("MatMul", graph.op("Softmax", graph.op("Add", scores, "mask")), values)
    return graph.reshape(graph.op("GatherND", mixed, "answered"), 0, -1)


def _norm(graph: Graph, rows: str, norm: nn.Module) -> str:
    if isinstance(norm, HeadNorm):
        ones = torch.ones(norm.gains.shape[1])
        normed = graph.op("SimplifiedLayerNormalization", rows, ones, epsilon=norm.epsilon)
        return graph.op("Mul", normed, norm.every_gain[:, None])
    kind = "SimplifiedLayerNormalization" if isinstance(norm, nn.RMSNorm) else "LayerNormalization"
    return graph.op(kind, rows, *norm.parameters(), epsilon=norm.eps)
