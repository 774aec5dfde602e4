"""What a reply may not say next. All rows are checked at once, on the model's device."""

from collections.abc import Iterable, Sequence

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from cdg_parlai.engine.text.vocabulary import Vocabulary

_PADDING, _ANY = -1, -2


class Blocklist:
    """Token sequences that no reply may complete: the given ones, and unspeakable tokens."""

    def __init__(
        self, vocabulary: Vocabulary, phrases: Iterable[Sequence[int]], device: torch.device
    ) -> None:
        self.vocabulary = vocabulary
        distinct = {tuple(each) for each in phrases if each}
        distinct |= {(token,) for token in vocabulary.unspeakable}
        longest = max(map(len, distinct), default=1)
        padded = [(_ANY,) * (longest - len(each)) + each for each in distinct]
        tokens = torch.tensor(padded, dtype=torch.long, device=device).view(-1, longest)
        self._beginnings, self._last = tokens[:, :-1].T.contiguous(), tokens[:, -1].contiguous()
        self._needed = (self._beginnings != _ANY).sum(dim=0)
        self.blank = torch.tensor(vocabulary.blank, dtype=torch.long, device=device)
        self.endings = torch.tensor(vocabulary.endings, dtype=torch.long, device=device)

    def forbid(self, log_probs: Tensor, replies: Tensor) -> None:
        count = min(replies.shape[2], len(self._beginnings))
        newest = replies[:, :, replies.shape[2] - count :, None]
        matches = (newest == self._beginnings[len(self._beginnings) - count :]).sum(dim=2)
        _rule_out(log_probs, self._last, matches == self._needed)


class Constraints:
    """contexts: each prompt's history, of which no `context_ngram` tokens may be repeated."""

    def __init__(
        self,
        blocklist: Blocklist,
        min_length: int = 1,
        no_repeat_ngram: int = 0,
        context_ngram: int = 0,
        contexts: Sequence[Sequence[int]] = (),
    ) -> None:
        self.end = blocklist.vocabulary.end
        self._blocklist = blocklist
        self._min_length = max(1, min_length)
        self._ngram, self._context_ngram = no_repeat_ngram, context_ngram
        if context_ngram > 0:
            rows = [torch.tensor(context, dtype=torch.long) for context in contexts]
            padded = pad_sequence(rows, batch_first=True, padding_value=_PADDING)
            self._contexts = padded.to(blocklist.blank.device)

    def apply(self, log_probs: Tensor, prompts: Tensor, replies: Tensor) -> None:
        """Rule tokens out of `log_probs`, (prompts, rows, vocabulary), in place.

        prompts: each one's place among the contexts. replies: (prompts, rows, length so far).
        """
        ending, length = log_probs[:, :, self.end].clone(), replies.shape[2]
        self._blocklist.forbid(log_probs, replies)
        if 0 < self._ngram <= length:
            _forbid(log_probs, replies, replies.unfold(2, self._ngram, 1))
        if self._context_ngram > 0 and self._context_ngram <= self._contexts.shape[1]:
            contexts = self._contexts[prompts, None]
            _forbid(log_probs, replies, contexts.unfold(2, self._context_ngram, 1))
        if not length:
            log_probs.index_fill_(2, self._blocklist.blank, -torch.inf)
        # Some heads are padded past the vocabulary.
        log_probs[:, :, len(self._blocklist.vocabulary) :].fill_(-torch.inf)
        log_probs[:, :, self.end] = (
            ending.fill_(-torch.inf) if length < self._min_length else ending
        )
        if len(self._blocklist.endings):
            self._end_after_endings(log_probs, replies)

    def _end_after_endings(self, log_probs: Tensor, replies: Tensor) -> None:
        endings, length = self._blocklist.endings, replies.shape[2]
        if length + 1 < self._min_length:
            log_probs.index_fill_(2, endings, -torch.inf)
        if length:
            has_ended = (replies[:, :, -1:] == endings).any(dim=2)
            log_probs.masked_fill_(has_ended[:, :, None], -torch.inf)
            log_probs[:, :, self.end].masked_fill_(has_ended, 0)


def _forbid(log_probs: Tensor, replies: Tensor, phrases: Tensor) -> None:
    """Stop each of `phrases`, (..., phrases, length), at its last token."""
    start = replies.shape[2] - (phrases.shape[-1] - 1)
    if start < 0:
        return
    last = phrases[..., -1]
    begun = (phrases[..., :-1] == replies[:, :, None, start:]).all(dim=3) & (last != _PADDING)
    _rule_out(log_probs, last.clamp(min=0), begun)


def _rule_out(log_probs: Tensor, tokens: Tensor, where: Tensor) -> None:
    penalties = torch.zeros_like(where, dtype=log_probs.dtype).masked_fill_(where, -torch.inf)
    log_probs.scatter_add_(2, tokens.expand_as(where), penalties)
