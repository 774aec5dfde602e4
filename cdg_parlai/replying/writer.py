"""The stage that generates: from a stepper that holds some requests to their candidates."""

from collections.abc import Sequence

import torch

from cdg_parlai.core.abuse import before_abuse, is_civil, without_abuse
from cdg_parlai.core.digests import digest
from cdg_parlai.core.exchange import Candidate, Listener, Request
from cdg_parlai.engine.backbones.backbone import Stepper
from cdg_parlai.engine.decoding.decoder import Decoder
from cdg_parlai.engine.decoding.loop import Watcher
from cdg_parlai.methods.generator import Generator, GeneratorMethod
from cdg_parlai.replying.turns import transcript

Candidates = tuple[Candidate, ...]  # the likeliest first


class Writer:
    def __init__(self, model: Generator, settings: GeneratorMethod) -> None:
        self._model = model
        self.decoder = Decoder(model.vocabulary, model.backbone.device)
        self.decoder.blocklist(settings)  # a missing file fails now, not at the first turn
        self.stream = torch.Generator().manual_seed(settings.seed)

    def __call__(
        self, stepper: Stepper, requests: Sequence[Request], settings: GeneratorMethod
    ) -> list[Candidates]:
        blocks_context = settings.beam_context_block_ngram > 0
        contexts = [self._context(each, settings) for each in requests if blocks_context]
        watchers = [
            self._watcher(each.listener, settings) if each.listener else None for each in requests
        ]
        limit = settings.reply_limit(self._model)
        random = self.random(requests, "words")
        with self._model.backbone.writing():
            found = self.decoder(stepper, settings, random, limit, contexts, watchers)
        written = [
            tuple(Candidate(self._text(tokens), score, len(tokens)) for tokens, score in each)
            for each in found
        ]
        return list(map(_civil, written)) if settings.block_profanity else written

    def random(self, requests: Sequence[Request], purpose: str) -> torch.Generator:
        seeds = [each.seed for each in requests if each.seed is not None]
        return (
            torch.Generator().manual_seed(int(digest([purpose, seeds]), 16))
            if seeds
            else self.stream
        )

    def _context(self, request: Request, settings: GeneratorMethod) -> list[int]:
        tokens = transcript(self._model.vocabulary, request.history, settings.text_truncate)
        return tokens if settings.beam_block_full_context else tokens[-settings.text_truncate :]

    def _watcher(self, listener: Listener, settings: GeneratorMethod) -> Watcher:
        def watch(tokens: Sequence[int]) -> bool:
            # Among several beams the best may still change, and a letter may be half written.
            text = self._text(tokens).rstrip("\ufffd ") if settings.beam_size == 1 else ""
            return listener(before_abuse(text) if settings.block_profanity else text, len(tokens))

        return watch

    def _text(self, tokens: Sequence[int]) -> str:
        return self._model.vocabulary.decode(tokens).strip()


def _civil(candidates: Candidates) -> Candidates:
    """Those without abuse, or else what can be said of the likeliest."""
    passed = tuple(each for each in candidates if is_civil(each.text))
    return passed or tuple(each._replace(text=without_abuse(each.text)) for each in candidates[:1])
