"""What every method needs of a causal language model."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from copy import deepcopy
from functools import cached_property
from typing import Protocol

import torch
from torch import Tensor, nn

from cdg_parlai.engine.backbones.products import Product
from cdg_parlai.engine.layout import Layout, Segment


class Stepper(Protocol):
    """Prompts being continued, each by the same number of rows."""

    @property
    def logits(self) -> Tensor:
        """Scores of the next token in fp32: (prompts, rows, vocabulary)."""

    def advance(self, prompts: Tensor, origins: Tensor, tokens: Tensor) -> None:
        """Keep only `prompts`; new row r of each is its old row `origins[r]` plus `tokens[r]`.

        prompts: (kept,), in a new order only when some leave. origins and tokens:
        (kept, new rows). All are on the logits' device.
        """


class Reader(ABC):
    """A stepper that runs the backbone itself. Its logits cost nothing until they are read."""

    def __init__(self, backbone: "Backbone", hidden: Tensor) -> None:
        self.backbone = backbone
        self.hidden = hidden  # (prompts, rows, hidden)

    @cached_property
    def logits(self) -> Tensor:
        return self.backbone.logits(self.hidden)

    def advance(self, prompts: Tensor, origins: Tensor, tokens: Tensor) -> None:
        self.hidden = self.read(prompts, origins, tokens).unflatten(0, tokens.shape)
        vars(self).pop("logits", None)

    @abstractmethod
    def read(self, prompts: Tensor, origins: Tensor, tokens: Tensor) -> Tensor:
        """The hidden states of the new tokens: (tokens, hidden)."""


class Backbone(nn.Module, ABC):
    """Embeddings in, hidden states out."""

    IS_INT8 = False

    def __init__(
        self, embedding: nn.Module, head: nn.Linear, window: int, dtype: torch.dtype
    ) -> None:
        super().__init__()
        self.embedding = embedding
        self.window = window
        self.dtype = dtype
        self.vocabulary_size = head.out_features
        self.width: int = embedding(torch.zeros(1, dtype=torch.long)).shape[-1]
        # GPT-2's logits lie near -100, where bf16 counts in steps of 0.5. Centring the
        # head moves them near 0 and leaves every softmax as it was.
        self.head: Tensor
        self.head_bias: Tensor | None
        self.register_buffer("head", (head.weight - head.weight.mean(0)).detach().to(dtype))
        bias = None if head.bias is None else head.bias.detach().to(dtype)
        self.register_buffer("head_bias", bias)
        self.head_product: Product = nn.functional.linear
        self._is_tied = head.weight is embedding.weight

    def unfreeze(self) -> None:
        """Make every weight trainable. Call it in fp32, before moving to a device."""
        self.head = (
            self.embedding.get_parameter("weight") if self._is_tied else nn.Parameter(self.head)
        )
        self.requires_grad_(True)

    @property
    def device(self) -> torch.device:
        return self.head.device

    def embed(self, tokens: Sequence[int] | Tensor) -> Tensor:
        return self.embedding(torch.as_tensor(tokens, dtype=torch.long, device=self.device)).float()

    def logits(self, hidden: Tensor) -> Tensor:
        return self.head_of(hidden.flatten(0, -2)).unflatten(0, hidden.shape[:-1])

    def head_of(self, rows: Tensor) -> Tensor:
        return self.head_product(rows.to(self.dtype), self.head, self.head_bias).float()

    def twin(self) -> "Backbone":
        """Another backbone on the very same matrices, to which another adapter can be attached."""
        products = [self.head_product, *(vars(each).get("product") for each in self.modules())]
        shared = [*self.parameters(), *self.buffers(), *products]
        return deepcopy(self, {id(each): each for each in shared})

    def remember_prompts(self) -> None:
        """Let `start` reuse what it reads from now on. No weight may change after it."""

    def pack(self) -> None:
        """Choose the fastest products. Call it on the final device."""

    def writing(self) -> AbstractContextManager[object]:
        """Hold it while replies are written."""
        return nullcontext()

    @abstractmethod
    def read(self, layout: Layout, wanted: Sequence[int]) -> Tensor:
        """The final hidden states of the tokens `wanted`: (wanted, hidden)."""

    @abstractmethod
    def start(self, prompts: Sequence[Sequence[Segment]]) -> Reader:
        """Read each prompt's rows, given as leaves, and get ready to continue them."""
