"""The paper's reading and wording, by one model. Its reply goes on from the verdict's pass."""

from collections.abc import Sequence
from dataclasses import dataclass

from cdg_parlai.core.exchange import Reply, Request
from cdg_parlai.methods.fallback import ANS, UNANS, Controlled
from cdg_parlai.methods.fallback_method import VerdictMethod
from cdg_parlai.methods.generator import Turn, pack
from cdg_parlai.replying.answer import Reading, set_text, without_reading
from cdg_parlai.replying.turns import grounded_turn
from cdg_parlai.replying.writer import Writer


@dataclass(frozen=True)
class ControlTokens:
    model: Controlled
    write: Writer

    def read(self, requests: Sequence[Request], settings: VerdictMethod) -> Reading:
        turns, start = self._turns(requests, settings), None
        model = settings.instructed(self.model)
        if settings.verdict_only:
            sizes = [len(turn.knowledge) + len(turn.history) for turn in turns]
            runs = pack(sizes, settings.tokens_per_pass)
            predicted = [each for run in runs for each in model.answerable(turns[run])]
        else:
            predicted, start = model.start(turns)
        overruled = (
            without_reading(request, bool(turn.knowledge), settings)
            for request, turn in zip(requests, turns, strict=True)
        )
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
        replies = [Reply(set_text(request, verdict, settings)) for request, verdict in pairs]
        unset = [at for at, reply in enumerate(replies) if not reply.text]
        if unset:
            model = settings.instructed(self.model)
            start = reading.start or model.start(self._turns(requests, settings))[1]
            stepper = start({at: ANS if verdicts[at] else UNANS for at in unset})
            written = self.write(stepper, [requests[at] for at in unset], settings)
            for at, candidates in zip(unset, written, strict=True):
                replies[at] = Reply(candidates[0].text, candidates=candidates)
        return replies

    def reword(
        self, requests: Sequence[Request], quotations: Sequence[str], settings: VerdictMethod
    ) -> list[str]:
        """Its own answers from the passages. One that its length cut short is left out."""
        replies = self.word(requests, [True] * len(requests), Reading([]), settings)
        limit = settings.reply_limit(self.model)
        return [each.text * (each.candidates[0].tokens < limit) for each in replies]

    def _turns(self, requests: Sequence[Request], settings: VerdictMethod) -> list[Turn]:
        return [grounded_turn(self.model.vocabulary, each, settings) for each in requests]
