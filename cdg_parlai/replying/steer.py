"""A reply that shows attributes: write candidates, and choose one."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from cdg_parlai.core.exchange import Reply, Request
from cdg_parlai.engine.backbones.backbone import Stepper
from cdg_parlai.methods.choosing import merit
from cdg_parlai.methods.dcg_method import DcgMethod
from cdg_parlai.methods.generator import SteeringMethod, Turn
from cdg_parlai.replying.speaker import Speaker
from cdg_parlai.replying.turns import steered_turn
from cdg_parlai.replying.writer import Candidates

# Changes the scores of the requests' next tokens.
Adjust = Callable[[Stepper, Sequence[Request]], Stepper]
# Orders each request's candidates, the one to send first.
Choose = Callable[[Sequence[Request], list[Candidates]], list[Candidates]]


def unadjusted(stepper: Stepper, requests: Sequence[Request]) -> Stepper:
    return stepper


def likeliest(requests: Sequence[Request], candidates: list[Candidates]) -> list[Candidates]:
    return candidates


@dataclass(frozen=True, kw_only=True)
class Steerer(Speaker):
    adjust: Adjust = unadjusted
    choose: Choose = likeliest

    def turn(self, request: Request, settings: SteeringMethod) -> Turn:
        return steered_turn(self.model.vocabulary, request, settings.text_truncate)

    def _reply(self, requests: Sequence[Request], settings: SteeringMethod) -> list[Reply]:
        turns = [self.turn(each, settings) for each in requests]
        model = settings.instructed(self.model)
        stepper = self.adjust(settings.start(model, turns), requests)
        if isinstance(settings, DcgMethod) and settings.candidates > 1:
            sampled = self.write(stepper, requests, settings.sampling())
            written = list(map(partial(_by_merit, model, settings), turns, sampled))
        else:
            written = self.write(stepper, requests, settings)
        return [Reply(each[0].text, candidates=each) for each in self.choose(requests, written)]


def _by_merit(model: Any, settings: DcgMethod, turn: Turn, candidates: Candidates) -> Candidates:
    replies = [model.reply_tokens(each.text)[: settings.reply_limit(model)] for each in candidates]
    merits = merit(model, turn, replies, settings.tokens_per_pass)
    return tuple(candidates[at] for at in merits.argsort(descending=True, stable=True))
