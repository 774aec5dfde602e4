"""A loss of one's own: a reply should be likelier under its attributes than under rival ones."""

from pooled import PooledAgent
from torch import Tensor

from cdg_parlai import Backbone, Loss, ScoredReply


class Margin(Loss):
    RIVALS = 2

    def forward(self, reply: ScoredReply) -> Tensor:
        lead = reply.log_probs.mean() - reply.rival_log_probs.mean(dim=1)
        return (0.5 - lead).relu().sum() / self.RIVALS


class MarginAgent(PooledAgent):
    NAME = "margin"

    def extra_loss(self, backbone: Backbone) -> Loss:
        return Margin()
