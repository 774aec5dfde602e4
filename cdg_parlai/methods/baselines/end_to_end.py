"""The fallback paper's baseline without a control token."""

from collections.abc import Iterator, Sequence

import torch

from cdg_parlai.engine.backbones.backbone import Stepper
from cdg_parlai.engine.likelihood import Span, score_spans
from cdg_parlai.engine.workers import batch_total
from cdg_parlai.methods.generator import Parts, Pass, Turn
from cdg_parlai.methods.grounded import Grounded, GroundedMethod


class EndToEnd(Grounded):
    """Reads [knowledge; history; reply]."""

    def passes(self, turns: Sequence[Turn], max_tokens: int) -> Iterator[Pass]:
        tokens = batch_total(sum(len(turn.reply) for turn in turns), self.backbone.device)
        for run in self.runs(turns, max_tokens):
            spans = [
                Span.after(self.cued(context), turn.reply, self.backbone)
                for context, turn in zip(self.contexts(turns[run]), turns[run], strict=True)
            ]
            replies = score_spans(self.backbone, spans)
            yield Pass(-torch.cat([each.log_probs for each in replies]).sum() / tokens, replies, {})

    def start(self, turns: Sequence[Turn]) -> Stepper:
        return self.backbone.start([[self.cued(context)] for context in self.contexts(turns)])


class EndToEndMethod(GroundedMethod):
    NAME = "fallback_e2e"

    def build(self, parts: Parts) -> EndToEnd:
        return EndToEnd(parts.backbone, parts.vocabulary, self.adapter(parts.backbone))
