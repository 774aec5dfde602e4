"""Gradient checkpointing, the same for our own forward pass and for transformers' models."""

from collections.abc import Iterator
from functools import partial

from torch import nn
from torch.utils.checkpoint import checkpoint

from cdg_parlai.engine.backbones.adapter import Adapter


def recompute_layers(model: nn.Module) -> None:
    """Keep only each layer's input for the backward pass, which computes the rest again."""
    for layer in _layers(model):
        layer.forward = partial(checkpoint, layer.forward, use_reentrant=False)  # type: ignore[method-assign]


def _layers(module: nn.Module) -> Iterator[nn.Module]:
    for child in module.children():
        if isinstance(child, nn.ModuleList):
            yield from child
        elif not isinstance(child, Adapter):
            yield from _layers(child)
