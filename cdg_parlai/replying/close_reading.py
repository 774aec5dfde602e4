"""The reader as an answerer's stage: each passage's probability, and the words that answer."""

from collections.abc import Sequence
from contextlib import nullcontext
from functools import cached_property
from typing import Any

from scipy.special import expit, logit

from cdg_parlai.core.errors import CdgError
from cdg_parlai.core.evidence import Evidence, Passage
from cdg_parlai.core.exchange import Request
from cdg_parlai.core.model_files import is_our_model, shipped
from cdg_parlai.core.queries import shortened
from cdg_parlai.engine.checkpoint import Checkpoint
from cdg_parlai.engine.int8 import PROBE
from cdg_parlai.engine.int8.cores import leaving_the_cores
from cdg_parlai.methods.catalogue import open_model
from cdg_parlai.methods.fallback_method import FallbackMethod, VerdictMethod
from cdg_parlai.replying.answer import Reading, without_reading
from cdg_parlai.replying.excerpts import excerpt
from cdg_parlai.retrieval.search import respelt

_RUNNER_UP = 0.1  # a statement this likely, beside the likeliest, is sent with it


def by_odds_and_search(evidence: Evidence) -> float:
    """Where the reader is about as sure of two passages, the search breaks the tie."""
    return float(logit(evidence.answerable_prob or 0)) + evidence.search_score


class CloseReading:
    def __init__(self, settings: FallbackMethod) -> None:
        self._settings = settings

    def __call__(self, requests: Sequence[Request], settings: VerdictMethod) -> Reading:
        """Of each request's first passage. One that it has marked already is not read again."""
        probabilities, spans, unread = [], [], {}
        for at, request in enumerate(requests):
            first = request.evidence[0] if request.evidence else None
            fixed = without_reading(request, first is not None, settings)
            known = first and first.answerable_prob if fixed is None else fixed
            probabilities.append(known or 0.0)
            spans.append(first.spans if first else ())
            if first and fixed is None and not first.spans:
                unread[at] = first.passage
        cases = [self._case(requests[at].history, passage) for at, passage in unread.items()]
        with leaving_the_cores() if self._settings.reads_in_int8 else nullcontext():
            findings = self.model.read(cases, settings.tokens_per_pass) if cases else []
        for (at, passage), found in zip(unread.items(), findings, strict=True):
            least = _RUNNER_UP * max(found.statements)
            likely = sorted(range(len(found.statements)), key=lambda n: -found.statements[n])[:3]
            chosen = [number for number in likely if found.statements[number] >= least]
            probabilities[at] = float(expit(found.logit))
            spans[at] = excerpt(passage.text, chosen, requests[at].history[-1])
        return Reading(probabilities, spans=spans)

    def _case(self, history: Sequence[str], passage: Passage) -> Any:
        turn = respelt(shortened(history[-1]), passage.knowledge)
        return self.model.case([*history[:-1], turn], passage.section, passage.text)

    @cached_property
    def model(self) -> Any:
        host, path = self._settings, shipped(self._settings.reader_model)
        if not is_our_model(path) or Checkpoint.peek(path).agent != "reader":
            raise CdgError(
                f"--reader-model {host.reader_model} should be a cdg_parlai:reader model"
            )
        machine = {"no_cuda": host.no_cuda, "gpu": host.gpu, "dtype": "fp32"}
        settings, checkpoint = open_model(path, backbone=host.reader_backbone, **machine)
        schema = settings.known_attributes(checkpoint)
        model: Any = settings.load(schema, checkpoint, path, flag="--reader-backbone")
        settings.finish(model, is_training=False)
        if host.reads_in_int8:
            model.encoder.quantize(model.reading.encode(*PROBE[::-1]))
        return model
