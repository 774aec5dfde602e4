"""Ready-made small encoders, which turn texts into vectors and pairs of texts into scores."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from cdg_parlai.engine.backbones.pretrained import load_encoder, load_reading, load_text_classifier
from cdg_parlai.engine.int8 import PROBE
from cdg_parlai.engine.int8.cores import leaving_the_cores
from cdg_parlai.engine.text.pooling import POOLINGS, pooling_of
from cdg_parlai.engine.text.reading import Framed, by_length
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
        framed = self._framed(rows)
        found: dict[int, Tensor] = {}
        for batch in by_length([len(row.tokens) for row in framed], _TOKENS_PER_PASS):
            inputs = self.reading.inputs([framed[at] for at in batch], self._device)
            picked = pick(self.model(**inputs), inputs["attention_mask"]).cpu()
            found.update(zip(batch, picked, strict=True))
        return torch.stack([found[at] for at in range(len(rows))])

    def _framed(self, rows: Sequence[Sequence[str]]) -> list[Framed]:
        most = self.reading.max_tokens * MAX_CHARACTERS_PER_TOKEN
        return [self.reading.frame(*(text[:most] for text in row)) for row in rows]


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
    """in_int8: if it is a BERT, and on a CPU."""

    def __init__(self, flag: str, name: str, device: torch.device, in_int8: bool = False) -> None:
        super().__init__(load_text_classifier, flag, name, device, 512)
        config = self.model.config
        self.labels = [label.lower() for _, label in sorted(config.id2label.items())]
        self._int8: Any = None
        if in_int8 and device.type == "cpu" and _is_plain_bert(config):
            from cdg_parlai.engine.int8.encoder import Int8Encoder

            layers, heads = self.model.bert.encoder.layer, config.num_attention_heads
            self._int8 = Int8Encoder(layers, heads, lambda: self([PROBE]), only_first=True)
            del self.model.bert.encoder

    def __call__(self, pairs: Sequence[tuple[str, str]]) -> Tensor:
        """Logits of (pairs, labels)."""
        if not self._int8:
            return self._run(pairs, lambda outputs, _: outputs.logits)
        with leaving_the_cores(), torch.no_grad():
            firsts = torch.stack(self._int8(list(map(self._embedded, self._framed(pairs)))))
            return self.model.classifier(self.model.bert.pooler(firsts))

    def _embedded(self, pair: Framed) -> Tensor:
        tokens, types = torch.tensor([[pair.tokens], [pair.types]])
        return self.model.bert.embeddings(input_ids=tokens, token_type_ids=types)[0]


def _is_plain_bert(config: Any) -> bool:
    positions = getattr(config, "position_embedding_type", "absolute")
    return config.model_type == "bert" and (config.hidden_act, positions) == ("gelu", "absolute")
