"""Replies from a passage: the request's own, or one that is found in documents."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Protocol

from cdg_parlai.core.attributes import Attributes, Schema
from cdg_parlai.core.evidence import Evidence
from cdg_parlai.core.exchange import Reply, Request
from cdg_parlai.core.ignorance import sounds_like_fallback
from cdg_parlai.core.small_talk import is_small_talk
from cdg_parlai.methods.baselines.end_to_end import EndToEnd
from cdg_parlai.methods.generator import GeneratorMethod, Turn
from cdg_parlai.methods.grounded import GroundedMethod
from cdg_parlai.replying.speaker import Speaker
from cdg_parlai.replying.turns import grounded_turn


class Retriever(Protocol):
    def __len__(self) -> int:
        """How many passages it has."""

    def retrieve(self, histories: Sequence[Sequence[str]], count: int) -> list[list[Evidence]]:
        """Up to `count` for each history, the best first."""


@dataclass(frozen=True, kw_only=True)
class Grounder(Speaker):
    retriever: Retriever | None = None

    def prepare(self, requests: Sequence[Request], settings: Any) -> list[Request]:
        prepared = super().prepare(requests, settings)
        places = [at for at, each in enumerate(prepared) if _needs_a_search(each)]
        if self.retriever is not None and places:
            found = self.find(self.retriever, [prepared[at] for at in places], settings)
            for at, evidence in zip(places, found, strict=True):
                prepared[at] = replace(prepared[at], evidence=tuple(evidence))
        return prepared

    def find(
        self, retriever: Retriever, requests: Sequence[Request], settings: Any
    ) -> list[list[Evidence]]:
        """Each request's evidence, with the passage to reply from first."""
        return retriever.retrieve([each.history for each in requests], 1)

    def attributes(self, request: Request, settings: GeneratorMethod) -> Attributes:
        """A task's attributes are left aside, unless a style or a wording model can show them."""
        return super().attributes(request, settings) if self.schema != Schema({}) else {}

    def turn(self, request: Request, settings: GroundedMethod) -> Turn:
        return grounded_turn(self.model.vocabulary, request, settings)


@dataclass(frozen=True, kw_only=True)
class EndToEndSpeaker(Grounder):
    """It gives no verdict but its words, so `answerable` says whether they confess ignorance."""

    model: EndToEnd

    def _reply(self, requests: Sequence[Request], settings: GroundedMethod) -> list[Reply]:
        turns = [self.turn(each, settings) for each in requests]
        stepper = settings.instructed(self.model).start(turns)
        replies = [
            Reply(each[0].text, not sounds_like_fallback(each[0].text), candidates=each)
            for each in self.write(stepper, requests, settings)
        ]
        return list(map(cited, requests, replies))


def cited(request: Request, reply: Reply) -> Reply:
    """A refusal, a greeting and an answer from the request's own knowledge have no source."""
    evidence = reply.evidence or request.evidence or ()
    is_answer = reply.answerable and not is_small_talk(request.history[-1])
    has_source = is_answer and evidence and not request.has_knowledge
    return replace(reply, evidence=evidence, source=evidence[0].source if has_source else None)


def _needs_a_search(request: Request) -> bool:
    return request.evidence is None and not request.has_knowledge
