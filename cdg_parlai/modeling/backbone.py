"""What every method needs of a causal language model."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Protocol

import torch
from torch import Tensor, nn

from cdg_parlai.modeling.layout import Layout, Segment


class Stepper(Protocol):
    """Prompts being continued, each by the same number of rows."""

    @property
    def logits(self) -> Tensor:
        """Scores of the next token in fp32: (prompts, rows, vocabulary)."""

    def advance(self, prompts: Tensor, origins: Tensor, tokens: Tensor) -> None:
        """Keep only `prompts`; new row r of each is its old row `origins[r]` plus `tokens[r]`.

        prompts: (kept,), ascending. origins and tokens: (kept, new rows). All on the CPU.
        """


class Reader(Stepper, Protocol):
    """A stepper that runs the backbone itself."""

    @property
    def hidden(self) -> Tensor:
        """What the logits come from: (prompts, rows, hidden)."""


class Backbone(nn.Module, ABC):
    """Embeddings in, hidden states out."""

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
        return nn.functional.linear(hidden.to(self.dtype), self.head, self.head_bias).float()

    def remember_prompts(self) -> None:
        """Let `start` reuse what it reads from now on. Call it again when a weight changes."""

    @abstractmethod
    def read(self, layout: Layout, wanted: Sequence[int]) -> Tensor:
        """The final hidden states of the tokens `wanted`: (wanted, hidden)."""

    @abstractmethod
    def start(self, prompts: Sequence[Sequence[Segment]]) -> Reader:
        """Read each prompt's rows, given as leaves, and get ready to continue them."""
