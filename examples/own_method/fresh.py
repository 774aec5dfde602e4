"""A decoding rule of one's own: a token costs more each time that a reply has used it."""

import torch
from torch import Tensor

from cdg_parlai import DcgAgent, DecodingRule, Request


class FrequencyPenalty(DecodingRule):
    def __init__(self, cost: float) -> None:
        self.cost = cost

    def __call__(self, request: Request, written: Tensor, logits: Tensor) -> Tensor:
        uses = torch.zeros_like(logits).scatter_add(1, written, logits.new_ones(written.shape))
        return logits - self.cost * uses


class FreshAgent(DcgAgent):
    """It changes no weight, so it also runs any `dcg` model that is trained already."""

    @classmethod
    def add_cmdline_args(cls, parser, partial_opt=None):
        parser.add_argument("--reuse-cost", type=float, default=1.0)
        return super().add_cmdline_args(parser, partial_opt)

    def decoding_rule(self) -> DecodingRule:
        return FrequencyPenalty(self.opt["reuse_cost"])
