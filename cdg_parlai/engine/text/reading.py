"""Text for the models that judge: their tokens, and batches with little padding."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

_MOST_PADDING = 0.25  # of a batch; past it, another pass costs less


class Framed(NamedTuple):
    """One text or a pair, as an encoder reads it. Each field has a value for each token."""

    tokens: list[int]
    types: list[int]
    ends: list[int]  # where the token ends in the first text, or 0 if it is not from there


class Reading:
    """A tokenizer whose special tokens only ever frame a text, and never come from it."""

    def __init__(self, tokenizer: Any, max_tokens: int) -> None:
        self._tokenizer = tokenizer.backend_tokenizer
        self._tokenizer.encode_special_tokens = True
        self._tokenizer.no_padding()
        self._window: int = tokenizer.model_max_length
        self.cut_at(max_tokens)
        self._special = set(tokenizer.all_special_ids) - {tokenizer.unk_token_id}
        self._has_types = "token_type_ids" in tokenizer.model_input_names
        self.padding: int = tokenizer.pad_token_id or 0
        # T5 has sentinels in place of a mask token.
        self.mask = tokenizer.mask_token_id or self._tokenizer.token_to_id("<extra_id_0>")

    def cut_at(self, max_tokens: int) -> None:
        self.max_tokens = min(max_tokens, self._window)
        self._tokenizer.enable_truncation(self.max_tokens)

    def encode(self, *texts: str, framed: bool = True) -> list[int]:
        """One text, or a pair."""
        return self.frame(*texts, framed=framed).tokens

    def frame(self, *texts: str, framed: bool = True) -> Framed:
        """`ends` counts a run of white space as one character."""
        cleaned = (" ".join(text.encode(errors="replace").decode().split()) for text in texts)
        found = self._tokenizer.encode(*cleaned, add_special_tokens=framed)
        pairs = enumerate(zip(found.ids, found.special_tokens_mask, strict=True))
        kept = [at for at, (token, is_frame) in pairs if is_frame or token not in self._special]
        sides = zip(found.offsets, found.sequence_ids, strict=True)
        ends = [end if side == 0 else 0 for (_, end), side in sides]
        return Framed(*([own[at] for at in kept] for own in (found.ids, found.type_ids, ends)))

    def inputs(self, rows: Sequence[Framed], device: torch.device) -> dict[str, Tensor]:
        """An encoder's arguments, each (rows, longest)."""
        tokens, mask = self.padded([row.tokens for row in rows], device)
        inputs = {"input_ids": tokens, "attention_mask": mask}
        if self._has_types:
            types = pad_sequence([torch.tensor(row.types) for row in rows], batch_first=True)
            inputs["token_type_ids"] = types.to(device)
        return inputs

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
