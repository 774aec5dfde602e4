"""ParlAI's messages as requests, and replies as ParlAI's messages."""

from collections.abc import Sequence
from typing import Any

import torch
from parlai.core.message import Message

from cdg_parlai.core.exchange import Reply, Request, spoken_lines


def as_request(message: Message) -> Request:
    """An observed message holds its episode's turns. Any other has them as lines of its text."""
    history = message.get("turns") or spoken_lines(message.get("text") or "")
    return Request(tuple(history), message.get("attributes") or {}, message.get("knowledge"))


def as_fields(reply: Reply) -> dict[str, Any]:
    beams = [(each.text, each.score) for each in reply.candidates]
    return {"text": reply.text, **reply.verdict} | ({"beam_texts": beams} if beams else {})


class StockReplier:
    """Any other ParlAI agent that can act on a batch, as a replier."""

    def __init__(self, agent: Any) -> None:
        self._agent = agent

    def reply(self, requests: Sequence[Request], settings: None = None) -> list[Reply]:
        if seeds := [each.seed for each in requests if each.seed is not None]:
            torch.manual_seed(sum(seeds))
        observed = [self._agent.clone().observe(_as_message(each)) for each in requests]
        return [
            Reply(each.get("text") or "", each.get("answerable"), each.get("answerable_prob"))
            for each in self._agent.batch_act(observed)
        ]


def _as_message(request: Request) -> Message:
    message = Message(
        text="\n".join(request.history), attributes=request.attributes, episode_done=True
    )
    return message if request.knowledge is None else Message(message, knowledge=request.knowledge)
