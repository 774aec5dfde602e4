"""An answer or a refusal: retrieve, read, decide, word and check."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import torch

from cdg_parlai.core.evidence import Evidence
from cdg_parlai.core.exchange import Reply, Request
from cdg_parlai.core.small_talk import is_small_talk
from cdg_parlai.engine.decoding.selection import Sampling
from cdg_parlai.methods.fallback import ANS, UNANS, Controlled, StartUnder
from cdg_parlai.methods.fallback_method import VerdictMethod
from cdg_parlai.methods.generator import Turn, pack
from cdg_parlai.replying.grounding import Grounder, Retriever, cited
from cdg_parlai.replying.turns import grounded_turn
from cdg_parlai.replying.writer import Writer


class Reading(NamedTuple):
    """start: begins replies from what was read, where the reader is also the writer."""

    probabilities: list[float]  # that each request's passage answers it
    start: StartUnder | None = None


Read = Callable[[Sequence[Request], VerdictMethod], Reading]
Decide = Callable[[Sequence[float], VerdictMethod, torch.Generator], list[bool]]
Word = Callable[[Sequence[Request], Sequence[bool], Reading, VerdictMethod], list[Reply]]
Check = Callable[[Sequence[Request], Sequence[Reply]], list[Reply]]  # may rewrite any reply


def by_control_token(
    probabilities: Sequence[float], settings: VerdictMethod, random: torch.Generator
) -> list[bool]:
    if settings.control_decoding == "bottleneck":
        return [each > settings.answerable_threshold for each in probabilities]
    log_probs = torch.tensor([[[1 - each, each]] for each in probabilities]).log()  # UNANS, ANS
    drawn = Sampling(random, top_p=settings.topp).select(log_probs, torch.zeros(len(log_probs), 1))
    return (drawn.tokens[:, 0] == ANS).tolist()


@dataclass(frozen=True, kw_only=True)
class Answerer(Grounder):
    read: Read
    decide: Decide = by_control_token
    word: Word
    checks: Sequence[Check] = ()

    def find(
        self, retriever: Retriever, requests: Sequence[Request], settings: Any
    ) -> list[list[Evidence]]:
        found = retriever.retrieve([each.history for each in requests], settings.passages)
        found = [
            own[:1] if is_small_talk(request.history[-1]) else own
            for request, own in zip(requests, found, strict=True)
        ]
        # A request is read once beside each of its passages, if it has several to choose among.
        versions = [
            replace(request, evidence=(each,))
            for request, own in zip(requests, found, strict=True)
            for each in (own if len(own) > 1 else ())
        ]
        ratings = iter(self.read(versions, settings.silent()).probabilities if versions else ())

        def best_first(own: list[Evidence]) -> list[Evidence]:
            rated = [replace(each, answerable_prob=next(ratings)) for each in own]
            return sorted(rated, key=lambda each: -(each.answerable_prob or 0))

        return [best_first(own) if len(own) > 1 else own for own in found]

    def _reply(self, requests: Sequence[Request], settings: VerdictMethod) -> list[Reply]:
        reading = self.read(requests, settings)
        random = self.write.random(requests, "verdicts")
        verdicts = self.decide(reading.probabilities, settings, random)
        if settings.verdict_only:
            worded = [Reply("")] * len(requests)
        else:
            worded = self.word(requests, verdicts, reading, settings)
        judged = zip(requests, worded, verdicts, reading.probabilities, strict=True)
        replies = [
            cited(request, replace(reply, answerable=verdict, answerable_prob=probability))
            for request, reply, verdict, probability in judged
        ]
        for check in self.checks:
            replies = check(requests, replies)
        return replies


@dataclass(frozen=True)
class ControlTokens:
    """The paper's reading and wording, by one model. Its reply goes on from the verdict's pass."""

    model: Controlled
    write: Writer

    def read(self, requests: Sequence[Request], settings: VerdictMethod) -> Reading:
        turns, start = self._turns(requests, settings), None
        if settings.verdict_only:
            sizes = [len(turn.knowledge) + len(turn.history) for turn in turns]
            runs = pack(sizes, settings.tokens_per_pass)
            predicted = [each for run in runs for each in self.model.answerable(turns[run])]
        else:
            predicted, start = self.model.start(turns)
        overruled = (_without_reading(turn, settings) for turn in turns)
        pairs = zip(overruled, predicted, strict=True)
        return Reading([own if fixed is None else fixed for fixed, own in pairs], start)

    def word(
        self,
        requests: Sequence[Request],
        verdicts: Sequence[bool],
        reading: Reading,
        settings: VerdictMethod,
    ) -> list[Reply]:
        pairs = zip(requests, verdicts, strict=True)
        replies = [Reply(_set_text(request, verdict, settings)) for request, verdict in pairs]
        unset = [at for at, reply in enumerate(replies) if not reply.text.strip()]
        if unset:
            start = reading.start or self.model.start(self._turns(requests, settings))[1]
            stepper = start({at: ANS if verdicts[at] else UNANS for at in unset})
            written = self.write(stepper, [requests[at] for at in unset], settings)
            for at, candidates in zip(unset, written, strict=True):
                replies[at] = Reply(candidates[0].text, candidates=candidates)
        return replies

    def _turns(self, requests: Sequence[Request], settings: VerdictMethod) -> list[Turn]:
        return [grounded_turn(self.model.vocabulary, each, settings) for each in requests]


def _without_reading(turn: Turn, settings: VerdictMethod) -> float | None:
    """With no knowledge there is nothing to judge: only small talk can be answered."""
    is_judged = turn.knowledge and not (turn.is_small_talk and settings.answer_small_talk)
    return None if is_judged else float(turn.is_small_talk)


def _set_text(request: Request, is_answerable: bool, settings: VerdictMethod) -> str:
    """What to say in place of a generated reply, if anything."""
    if not is_answerable:
        return settings.fallback_text
    if not settings.quote or is_small_talk(request.history[-1]):
        return ""
    return (
        request.evidence[0].text
        if request.evidence
        else " ".join((request.knowledge or "").split())
    )
