"""A judge of discrete attributes: a frozen encoder, our adapter and a head for each attribute."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn

from cdg_parlai.engine.backbones.adapter import Adapter
from cdg_parlai.engine.text.reading import Reading, mean_pooled
from cdg_parlai.engine.workers import summed
from cdg_parlai.methods.method import Tuned


class Classifier(Tuned):
    """Its probabilities take every value to be equally likely before the reply is read."""

    def __init__(self, encoder: Any, reading: Reading, rank: int, sizes: Sequence[int]) -> None:
        super().__init__()
        self.encoder, self.reading = encoder, reading
        self.adapter = Adapter(encoder, rank)
        self.sizes = list(sizes)
        self.heads = nn.Linear(encoder.config.hidden_size, sum(sizes))
        self.counts: Tensor  # how often training has shown each value
        self.register_buffer("counts", torch.ones(sum(sizes)))

    def forward(self, replies: Sequence[Sequence[int]]) -> Sequence[Tensor]:
        """For each attribute, logits of (replies, values)."""
        tokens, mask = self.reading.padded(replies, self.counts.device)
        hidden = self.encoder(input_ids=tokens, attention_mask=mask).last_hidden_state
        return self.heads(mean_pooled(hidden, mask)).split(self.sizes, dim=1)

    def count(self, attribute: int, values: Sequence[int]) -> None:
        counts = self.counts.split(self.sizes)[attribute]
        shown = torch.tensor(values, dtype=torch.long).bincount(minlength=len(counts))
        counts += summed(shown.to(counts))

    def losses(self, attribute: int, logits: Tensor, values: Sequence[int]) -> Tensor:
        """Cross-entropy with the values' frequencies added, so the logits need not learn them."""
        prior = self.counts.split(self.sizes)[attribute].log()
        targets = torch.tensor(values, dtype=torch.long, device=logits.device)
        return nn.functional.cross_entropy(logits + prior, targets, reduction="none")

    def trained_weights(self) -> dict[str, Tensor]:
        return super().trained_weights() | {"counts": self.counts}
