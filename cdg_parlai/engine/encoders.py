"""Ready-made small encoders, which turn texts into vectors and pairs of texts into scores."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from cdg_parlai.engine.backbones.pretrained import load_encoder, load_reading, load_text_classifier
from cdg_parlai.engine.text.pooling import POOLINGS, pooling_of
from cdg_parlai.engine.text.reading import by_length
from cdg_parlai.engine.text.vocabulary import MAX_CHARACTERS_PER_TOKEN

_TOKENS_PER_PASS = 2048


class _Encoder:
    def __init__(
        self, load: Callable[..., Any], flag: str, name: str, device: torch.device, max_tokens: int
    ) -> None:
        model, self.fingerprint = load(name, torch.float32, flag)
        self.model, self._device = model.to(device), device
        self.reading = load_reading(name, max_tokens, flag)

    @torch.no_grad()
    def _run(self, rows: Sequence[Sequence[str]], pick: Callable[[Any, Tensor], Tensor]) -> Tensor:
        """pick: from a batch's outputs and mask to a row for each of its texts."""
        most = self.reading.max_tokens * MAX_CHARACTERS_PER_TOKEN
        framed = [self.reading.frame(*(text[:most] for text in row)) for row in rows]
        found: dict[int, Tensor] = {}
        for batch in by_length([len(row.tokens) for row in framed], _TOKENS_PER_PASS):
            inputs = self.reading.inputs([framed[at] for at in batch], self._device)
            picked = pick(self.model(**inputs), inputs["attention_mask"]).cpu()
            found.update(zip(batch, picked, strict=True))
        return torch.stack([found[at] for at in range(len(rows))])


class Embedder(_Encoder):
    def __init__(self, flag: str, name: str, device: torch.device) -> None:
        super().__init__(load_encoder, flag, name, device, 256)
        self._pool = POOLINGS[pooling := pooling_of(name)]
        self.identity = f"{self.fingerprint}:{pooling}"

    def __call__(self, texts: Sequence[str]) -> np.ndarray:
        """(texts, width), each of length 1."""
        rows = [[text] for text in texts]
        vectors = self._run(rows, lambda outputs, mask: self._pool(outputs.last_hidden_state, mask))
        return torch.nn.functional.normalize(vectors).numpy()


class CrossEncoder(_Encoder):
    def __init__(self, flag: str, name: str, device: torch.device) -> None:
        super().__init__(load_text_classifier, flag, name, device, 512)
        self.labels = [label.lower() for _, label in sorted(self.model.config.id2label.items())]

    def __call__(self, pairs: Sequence[tuple[str, str]]) -> Tensor:
        """Logits of (pairs, labels)."""
        return self._run(pairs, lambda outputs, _: outputs.logits)
