"""A decoding rule and a reranker of one's own, as a steerer's stages."""

from collections.abc import Sequence
from functools import partial

import torch
from torch import Tensor

from cdg_parlai.core.errors import CdgError
from cdg_parlai.core.exchange import Request
from cdg_parlai.engine.backbones.backbone import Stepper
from cdg_parlai.methods.extensions import DecodingRule, Reranker
from cdg_parlai.replying.writer import Candidates


class Ruled:
    """A stepper whose scores pass through a rule, which sees each request's own beams."""

    def __init__(self, rule: DecodingRule, stepper: Stepper, requests: Sequence[Request]) -> None:
        self._rule, self._stepper, self._requests = rule, stepper, requests
        self._written = stepper.logits.new_zeros(len(requests), 1, 0, dtype=torch.long)
        self.logits = self._ruled()

    def advance(self, prompts: Tensor, origins: Tensor, tokens: Tensor) -> None:
        self._requests = [self._requests[prompt] for prompt in prompts.tolist()]
        kept = self._written[prompts[:, None], origins]
        self._written = torch.cat([kept, tokens[:, :, None]], dim=2)
        self._stepper.advance(prompts, origins, tokens)
        self.logits = self._ruled()

    def _ruled(self) -> Tensor:
        plain = self._stepper.logits
        ruled = list(map(self._rule, self._requests, self._written, plain.clone()))
        if any(getattr(each, "shape", None) != plain.shape[1:] for each in ruled):
            name = type(self._rule).__name__
            raise CdgError(
                f"{name} should return a tensor of its logits' shape, (beams, vocabulary)"
            )
        return torch.stack(ruled)


def reranked(
    reranker: Reranker, requests: Sequence[Request], candidates: list[Candidates]
) -> list[Candidates]:
    return [
        tuple(sorted(own, key=partial(reranker, request), reverse=True))
        for request, own in zip(requests, candidates, strict=True)
    ]
