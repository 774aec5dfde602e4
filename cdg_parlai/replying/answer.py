"""An answer or a refusal: retrieve, read, decide, word and check."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import torch

from cdg_parlai.core.evidence import Evidence
from cdg_parlai.core.exchange import Reply, Request
from cdg_parlai.core.small_talk import is_small_talk
from cdg_parlai.core.statements import Span
from cdg_parlai.engine.decoding.selection import Sampling
from cdg_parlai.methods.fallback import ANS, StartUnder
from cdg_parlai.methods.fallback_method import VerdictMethod
from cdg_parlai.replying.grounding import Grounder, Retriever, cited
from cdg_parlai.replying.hand_off import with_contact


class Reading(NamedTuple):
    """start: begins replies from what was read, where the reader is also the writer."""

    probabilities: list[float]  # that each request's passage answers it
    start: StartUnder | None = None
    spans: Sequence[tuple[Span, ...]] = ()  # where in each passage, if the reader can tell


class Early(NamedTuple):
    """A reply that needs no search. One that is not sure gives way to an answer from one."""

    reply: Reply | None = None
    is_sure: bool = False


Preempt = Callable[[Request, Any], Early]
Search = Callable[[Request, Any], list[Evidence] | None]  # in a request's own knowledge
Read = Callable[[Sequence[Request], VerdictMethod], Reading]
Prefer = Callable[[Evidence], float]
Decide = Callable[[Sequence[float], VerdictMethod, torch.Generator], list[bool]]
Word = Callable[[Sequence[Request], Sequence[bool], Reading, VerdictMethod], list[Reply]]
Check = Callable[[Sequence[Request], Sequence[Reply], VerdictMethod], list[Reply]]


def by_control_token(
    probabilities: Sequence[float], settings: VerdictMethod, random: torch.Generator
) -> list[bool]:
    if settings.control_decoding == "bottleneck":
        return [each > settings.answerable_threshold for each in probabilities]
    log_probs = torch.tensor([[[1 - each, each]] for each in probabilities]).log()  # UNANS, ANS
    drawn = Sampling(random, top_p=settings.topp).select(log_probs, torch.zeros(len(log_probs), 1))
    return (drawn.tokens[:, 0] == ANS).tolist()


def by_probability(evidence: Evidence) -> float:
    return evidence.answerable_prob or 0


@dataclass(frozen=True, kw_only=True)
class Answerer(Grounder):
    """search: without one, or where it gives None, a request's own knowledge is one passage."""

    preempt: Preempt | None = None  # may reply before any search
    search: Search | None = None
    read: Read
    prefer: Prefer = by_probability  # among passages that have been read
    decide: Decide = by_control_token
    word: Word
    checks: Sequence[Check] = ()  # each may rewrite any reply

    def reply(self, requests: Sequence[Request], settings: Any = None) -> list[Reply]:
        settings = settings or self.settings
        if not self.preempt:
            return super().reply(requests, settings)
        with torch.no_grad():
            early = [self.preempt(request, settings) for request in requests]
        left = [request for request, each in zip(requests, early, strict=True) if not each.is_sure]
        searched, replies = iter(super().reply(left, settings)), []
        for reply, is_sure in early:
            found = reply if reply and is_sure else next(searched)
            replies.append(found if found.answerable else reply or found)
        said = (replace(each, text="") if settings.verdict_only else each for each in replies)
        return [with_contact(each, settings.contact.strip()) for each in said]

    def prepare(self, requests: Sequence[Request], settings: Any) -> list[Request]:
        prepared = super().prepare(requests, settings)
        unsearched = {
            at: r for at, r in enumerate(prepared) if r.evidence is None and r.has_knowledge
        }
        searched = {at: self.search and self.search(r, settings) for at, r in unsearched.items()}
        found = {at: own for at, own in searched.items() if own is not None}
        rated = best_first(
            self.read, [prepared[at] for at in found], [*found.values()], settings, self.prefer
        )
        for at, evidence in zip(found, rated, strict=True):
            prepared[at] = replace(prepared[at], evidence=tuple(evidence))
        return prepared

    def find(
        self, retriever: Retriever, requests: Sequence[Request], settings: Any
    ) -> list[list[Evidence]]:
        found = retriever.retrieve([each.history for each in requests], settings.passages)
        return best_first(self.read, requests, found, settings, self.prefer)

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
            replies = check(requests, replies, settings)
        return replies


def best_first(
    read: Read,
    requests: Sequence[Request],
    found: Sequence[Sequence[Evidence]],
    settings: VerdictMethod,
    prefer: Prefer = by_probability,
) -> list[list[Evidence]]:
    """A request is read once beside each of its passages, if it has several to choose among."""
    pairs = [
        (request, own[:1] if is_small_talk(request.history[-1]) else own)
        for request, own in zip(requests, found, strict=True)
    ]
    versions = [replace(r, evidence=(each,)) for r, own in pairs if len(own) > 1 for each in own]
    reading = read(versions, settings.silent()) if versions else Reading([])
    ratings, spans = iter(reading.probabilities), iter(reading.spans)

    def rated(own: Sequence[Evidence]) -> list[Evidence]:
        own = [replace(each, answerable_prob=next(ratings), spans=next(spans, ())) for each in own]
        return sorted(own, key=prefer, reverse=True)

    return [rated(own) if len(own) > 1 else list(own) for _, own in pairs]


def without_reading(request: Request, has_passage: bool, settings: VerdictMethod) -> float | None:
    """With no knowledge there is nothing to judge: only small talk can be answered."""
    is_chat = is_small_talk(request.history[-1])
    return None if has_passage and not (is_chat and settings.answer_small_talk) else float(is_chat)


def set_text(request: Request, is_answerable: bool, settings: VerdictMethod) -> str:
    """What the settings put in place of the usual wording, if anything."""
    if not is_answerable:
        return settings.fallback_text.strip() and settings.fallback_text
    if not settings.quote or is_small_talk(request.history[-1]):
        return ""
    if request.evidence:
        return request.evidence[0].passage.text
    return " ".join((request.knowledge or "").split())
