"""A reader: whether a passage answers a chat's last turn, and in which of its statements.

It is an adapter on an entailment model. A passage that settles a question either way is not
neutral to it, so the verdict starts from the odds against "neutral".
"""

from bisect import bisect
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from cdg_parlai.core.links import without_addresses
from cdg_parlai.core.queries import last_answer, shortened, topic
from cdg_parlai.core.statements import holding, statements
from cdg_parlai.engine.backbones.adapter import Adapter
from cdg_parlai.engine.backbones.deberta import Deberta
from cdg_parlai.engine.text.reading import Reading
from cdg_parlai.engine.text.vocabulary import MAX_CHARACTERS_PER_TOKEN
from cdg_parlai.methods.generator import pack
from cdg_parlai.methods.method import Model

_NONE = -1e4  # the logit of a statement that was cut off


@dataclass(frozen=True)
class Case:
    """A passage and a chat, as tokens."""

    tokens: Sequence[int]
    owners: Sequence[int]  # each token's statement, or -1 for the heading's and the chat's
    statements: int
    answerable: bool | None = None  # the gold label
    answers: Sequence[int] = ()  # the gold statements, if they are known


class Finding(NamedTuple):
    logit: float  # that the passage answers
    statements: list[float]  # the probability that each is the answer, if there is one
    loss: float | None  # the verdict's, if it has a gold label


class Reader(Model):
    def __init__(self, entailment: Any, neutral: int, reading: Reading, rank: int) -> None:
        super().__init__()
        self.reading, self._neutral = reading, neutral
        self.encoder = Deberta(entailment.base_model)
        self.pooler, self.classifier = entailment.pooler, entailment.classifier
        self.adapter = Adapter(self, rank)
        self.pointer = nn.Linear(entailment.config.hidden_size, 1)
        nn.init.zeros_(self.pointer.weight)
        nn.init.zeros_(self.pointer.bias)

    def reply_tokens(self, text: str) -> Sequence[int]:
        return ()

    def case(
        self,
        history: Sequence[str],
        heading: str,
        text: str,
        answerable: bool | None = None,
        facts: Sequence[str] = (),
    ) -> Case:
        text = text[: self.reading.max_tokens * MAX_CHARACTERS_PER_TOKEN]
        spans = statements(text)
        parts = [f"{heading}:" if heading else "", *(text[start:end] for start, end in spans)]
        parts = [" ".join(without_addresses(part).split()) for part in parts]
        ends = list(accumulate(len(part) + bool(part) for part in parts))
        framed = self.reading.frame(" ".join(parts), _question(history))
        owners = [bisect(ends, end) - 1 if end else -1 for end in framed.ends]
        answers = [at for at in holding(text, spans, facts) if at in owners]
        return Case(framed.tokens, owners, len(spans), answerable, answers if answerable else ())

    def read(
        self, cases: Sequence[Case], max_tokens: int, learn: Callable[[Tensor], None] | None = None
    ) -> list[Finding]:
        """About `max_tokens` at a time. In training, `learn` gets the loss of each pass."""
        found = []
        for run in pack([len(case.tokens) for case in cases], max_tokens) if cases else ():
            states = self.encoder([case.tokens for case in cases[run]])
            logits = list(map(self._logits, cases[run], states))
            losses = [_losses(case, *own) for case, own in zip(cases[run], logits, strict=True)]
            if learn:
                learn(torch.stack(losses).sum() / len(cases))
            found += [
                Finding(
                    verdict.item(),
                    where.softmax(0).tolist(),
                    None if case.answerable is None else loss[0].item(),
                )
                for case, (verdict, where), loss in zip(cases[run], logits, losses, strict=True)
            ]
        return found

    def _logits(self, case: Case, hidden: Tensor) -> tuple[Tensor, Tensor]:
        """The verdict's, and each statement's. hidden: (tokens, width)."""
        labels = self.classifier(self.pooler(hidden[None]))[0].float()
        others = torch.cat([labels[: self._neutral], labels[self._neutral + 1 :]])
        settled = others.logsumexp(dim=0) - labels[self._neutral]
        numbers = torch.arange(max(1, case.statements), device=hidden.device)
        is_own = torch.tensor(case.owners, device=hidden.device) == numbers[:, None]
        pointed = self.pointer(hidden.float())[:, 0].masked_fill(~is_own, _NONE).logsumexp(dim=1)
        pointed = pointed - is_own.sum(dim=1).clamp(min=1).log()
        return (settled + pointed.logsumexp(dim=0)) / 2, pointed


def _losses(case: Case, verdict: Tensor, statements: Tensor) -> Tensor:
    """The verdict's, and that of the choice among statements."""
    gold = verdict.new_tensor(bool(case.answerable))
    chosen = statements[list(case.answers)] if case.answers else statements
    choice = statements.logsumexp(dim=0) - chosen.logsumexp(dim=0)
    return torch.stack([nn.functional.binary_cross_entropy_with_logits(verdict, gold), choice / 2])


def _question(history: Sequence[str]) -> str:
    earlier = " ".join(filter(None, [*topic(history), last_answer(history)]))
    return (f"(Before: {earlier}) Now: " if earlier else "") + shortened(history[-1])
