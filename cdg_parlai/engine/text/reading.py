"""Text for the models that judge: their tokens, and batches with little padding."""

from collections.abc import Iterator, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

_MOST_PADDING = 0.25  # of a batch; past it, another pass costs less


class Reading:
    """A tokenizer whose special tokens only ever frame a text, and never come from it."""

    def __init__(self, tokenizer: Any, max_tokens: int) -> None:
        self._tokenizer = tokenizer.backend_tokenizer
        self._tokenizer.encode_special_tokens = True
        self._tokenizer.no_padding()
        self._window: int = tokenizer.model_max_length
        self.cut_at(max_tokens)
        self._special = set(tokenizer.all_special_ids) - {tokenizer.unk_token_id}
        self.padding: int = tokenizer.pad_token_id or 0
        # T5 has sentinels in place of a mask token.
        self.mask = tokenizer.mask_token_id or self._tokenizer.token_to_id("<extra_id_0>")

    def cut_at(self, max_tokens: int) -> None:
        self.max_tokens = min(max_tokens, self._window)
        self._tokenizer.enable_truncation(self.max_tokens)

    def encode(self, *texts: str, framed: bool = True) -> list[int]:
        """One text, or a pair."""
        cleaned = (" ".join(text.encode(errors="replace").decode().split()) for text in texts)
        found = self._tokenizer.encode(*cleaned, add_special_tokens=framed)
        pairs = zip(found.ids, found.special_tokens_mask, strict=True)
        return [token for token, is_frame in pairs if is_frame or token not in self._special]

    def words(self, text: str) -> list[int]:
        """`text` as it stands in the middle of a sentence."""
        return self.encode("a " + text, framed=False)[len(self.encode("a", framed=False)) :]

    def padded(self, rows: Sequence[Sequence[int]], device: torch.device) -> tuple[Tensor, Tensor]:
        """Tokens and their mask, each (rows, longest)."""
        tokens = [torch.tensor(row or [self.padding]) for row in rows]
        mask = pad_sequence([torch.ones_like(row) for row in tokens], batch_first=True)
        padded = pad_sequence(tokens, batch_first=True, padding_value=self.padding)
        return padded.to(device), mask.to(device)


def by_length(lengths: Sequence[int], max_tokens: int) -> Iterator[list[int]]:
    """Every index once, in batches of like length that pad to at most `max_tokens`."""
    batch: list[int] = []
    tokens = 0
    for index in sorted(range(len(lengths)), key=lengths.__getitem__):
        tokens += lengths[index]
        padded = lengths[index] * (len(batch) + 1)
        if batch and (padded > max_tokens or tokens < (1 - _MOST_PADDING) * padded):
            yield batch
            batch, tokens = [], lengths[index]
        batch.append(index)
    if batch:
        yield batch


def mean_pooled(hidden: Tensor, mask: Tensor) -> Tensor:
    """(rows, tokens, width) to (rows, width)."""
    return (hidden.float() * mask[:, :, None]).sum(dim=1) / mask.sum(dim=1, keepdim=True)
