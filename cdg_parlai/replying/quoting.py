"""True wording: the evidence itself, unless a rewording of it passes the check."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from cdg_parlai.core.evidence import Evidence
from cdg_parlai.core.exchange import Reply, Request
from cdg_parlai.core.small_talk import is_small_talk
from cdg_parlai.methods.fallback_method import VerdictMethod
from cdg_parlai.replying import courtesy
from cdg_parlai.replying.answer import Read, Reading, best_first, set_text
from cdg_parlai.replying.excerpts import quotation

Reword = Callable[[Sequence[Request], Sequence[str], VerdictMethod], list[str]]

_UNSURE = 0.2  # a passage with this share of the threshold may yet be of use
_MOST_RELATED = 3


@dataclass(frozen=True)
class Quoting:
    """mark: finds the answer in a passage, where the verdict's reader did not.

    search: gives the passages of a request's own knowledge.
    """

    mark: Read
    search: Callable[[Request, VerdictMethod], list[Evidence]]
    reword: Reword | None = None
    is_faithful: Callable[[str, str], bool] = lambda evidence, wording: False

    def __call__(
        self,
        requests: Sequence[Request],
        verdicts: Sequence[bool],
        reading: Reading,
        settings: VerdictMethod,
    ) -> list[Reply]:
        replies = [
            _answer(request, settings) if verdict else _refusal(request, probability, settings)
            for request, verdict, probability in zip(
                requests, verdicts, reading.probabilities, strict=True
            )
        ]
        asked = {
            at: self._marked(requests[at], reading, at, settings)
            for at, reply in enumerate(replies)
            if not reply.text
        }
        quoted = [
            quotation(r.evidence[0], r.history[-1]) if r.evidence else "" for r in asked.values()
        ]
        texts = self._reworded([*asked.values()], quoted, settings) if self.reword else quoted
        for (at, request), text in zip(asked.items(), texts, strict=True):
            replies[at] = Reply(text or courtesy.REFUSAL, evidence=request.evidence or ())
        return replies

    def _marked(
        self, request: Request, reading: Reading, at: int, settings: VerdictMethod
    ) -> Request:
        if request.evidence is None:
            (found,) = best_first(self.mark, [request], [self.search(request, settings)], settings)
            request = replace(request, evidence=tuple(found))
        if not request.evidence:
            return request
        (spans,) = reading.spans[at : at + 1] or self.mark([request], settings).spans
        first, *others = request.evidence
        return replace(request, evidence=(replace(first, spans=spans), *others))

    def _reworded(
        self, requests: Sequence[Request], quotations: Sequence[str], settings: VerdictMethod
    ) -> list[str]:
        assert self.reword
        unheard = [replace(each, listener=None) for each in requests]  # nothing streams unchecked
        wordings = self.reword(unheard, quotations, settings) if requests else []
        return [
            wording if self.is_faithful(quoted, wording) else quoted
            for quoted, wording in zip(quotations, wordings, strict=True)
        ]


def _answer(request: Request, settings: VerdictMethod) -> Reply:
    """Its text is empty if the evidence is to be sent."""
    if is_small_talk(turn := request.history[-1]):
        return Reply(courtesy.small_talk_reply(turn))
    return Reply(set_text(request, True, settings))


def _refusal(request: Request, probability: float, settings: VerdictMethod) -> Reply:
    """It offers the articles that came near to answering, each once."""
    articles: dict[object, dict[str, str]] = {}
    for each in () if request.has_knowledge else request.evidence or ():
        own, passage = each.answerable_prob, each.passage  # a lone passage has only the turn's
        if (probability if own is None else own) > _UNSURE * settings.answerable_threshold:
            link = {"title": passage.section or passage.file, "file": passage.file}
            articles.setdefault((passage.file, passage.url), link | {"url": passage.url})
    related = tuple(articles.values())[:_MOST_RELATED]
    return Reply(set_text(request, False, settings) or courtesy.refusal(related), related=related)
