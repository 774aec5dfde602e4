"""The likelihood of chosen tokens, without ever holding all their logits."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from cdg_parlai.engine.backbones.backbone import Backbone
from cdg_parlai.engine.layout import Layout, Segment

_CHUNK_LOGITS = 6_000_000  # 24 MB: small enough for the allocator to reuse


@dataclass(frozen=True)
class Span:
    """Tokens to score. The last token of `segment` predicts the last of them."""

    segment: Segment
    targets: Sequence[int]

    @classmethod
    def after(cls, context: Segment, tokens: Sequence[int], backbone: Backbone) -> "Span":
        """`tokens` as a continuation of `context`. Their last is predicted, never read."""
        return cls(context.then(backbone.embed(tokens[:-1])), tokens)


@dataclass(frozen=True)
class SpanScore:
    log_probs: Tensor  # (targets,)
    correct: Tensor  # (targets,), whether the target was the likeliest token
    hidden: Tensor  # (targets, hidden), the states that predict them


def score_spans(backbone: Backbone, spans: Sequence[Span]) -> list[SpanScore]:
    """Score all spans in one pass over the tree that they hang from."""
    return read_spans(backbone, spans, [])[0]


def read_spans(
    backbone: Backbone, spans: Sequence[Span], probes: Sequence[Segment]
) -> tuple[list[SpanScore], Tensor]:
    """The spans' scores, and the hidden states that end `probes`, which lie on their paths."""
    layout = Layout(span.segment for span in spans)
    predictors = [token for span in spans for token in _predictors(layout, span)]
    hidden = backbone.read(layout, predictors + [layout.last(probe) for probe in probes])
    predicting, probed = hidden.split([len(predictors), len(probes)])
    targets = torch.tensor([t for span in spans for t in span.targets], device=backbone.device)
    score = _log_probs if backbone.head.requires_grad else _FrozenHeadLogProbs.apply
    log_probs, correct = score(predicting, targets, backbone)
    sizes = [len(span.targets) for span in spans]
    parts = (each.split(sizes) for each in (log_probs, correct, predicting))
    return list(map(SpanScore, *parts)), probed


def _log_probs(hidden: Tensor, targets: Tensor, backbone: Backbone) -> tuple[Tensor, Tensor]:
    logits = backbone.logits(hidden)
    losses = torch.nn.functional.cross_entropy(logits, targets, reduction="none")
    return -losses, logits.argmax(dim=1) == targets


def _predictors(layout: Layout, span: Span) -> list[int]:
    return layout.path(span.segment)[span.segment.end - len(span.targets) :]


class _FrozenHeadLogProbs(torch.autograd.Function):
    """log_softmax(hidden @ head.T)[target], a chunk of tokens at a time.

    Its gradient, head[target] - softmax @ head, is only as wide as the hidden state,
    so it is kept in place of the logits.
    """

    @staticmethod
    def forward(
        ctx: Any, hidden: Tensor, targets: Tensor, backbone: Backbone
    ) -> tuple[Tensor, Tensor]:
        size = max(64, _CHUNK_LOGITS // backbone.vocabulary_size)
        log_probs, correct, gradients = [], [], []
        for states, wanted in zip(hidden.split(size), targets.split(size), strict=True):
            logits = backbone.logits(states)
            logits -= logits.amax(dim=1, keepdim=True)
            chosen = logits.gather(1, wanted[:, None])[:, 0]
            weights = logits.exp_()
            total = weights.sum(dim=1)
            log_probs.append(chosen - total.log())
            correct.append(chosen == 0)
            if ctx.needs_input_grad[0]:
                expected = weights.div_(total[:, None]).to(backbone.dtype) @ backbone.head
                gradients.append(backbone.head[wanted].float() - expected)
        ctx.gradient = torch.cat(gradients) if gradients else None
        return torch.cat(log_probs), torch.cat(correct)

    @staticmethod
    def backward(ctx: Any, upstream: Tensor, _: Tensor) -> tuple[Tensor, None, None]:
        return upstream[:, None] * ctx.gradient, None, None
