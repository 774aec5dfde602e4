"""What a separate language model makes of a reply: its fluency, and its fit to the context."""

from collections.abc import Sequence
from functools import cache, cached_property

import torch
from parlai.core.opt import Opt

from cdg_parlai.engine.backbones.backbone import Backbone
from cdg_parlai.engine.backbones.causal import load_backbone, load_tokenizer
from cdg_parlai.engine.hardware import choose_device
from cdg_parlai.engine.layout import Segment
from cdg_parlai.engine.likelihood import Span, score_spans
from cdg_parlai.engine.text.vocabulary import MAX_CHARACTERS_PER_TOKEN, Vocabulary
from cdg_parlai.evaluation.measure import Measure, Score
from cdg_parlai.evaluation.replies import Question, Reply

_CONTEXT_TOKENS, _REPLY_TOKENS = 48, 512
_REPLIES_PER_PASS = 24

History = tuple[str, ...]


class LanguageModel(Measure):
    """A reply fits if it is likelier after its own context than after the next of `contexts`."""

    EMPTY_IS_A_MISS = False

    def __init__(self, opt: Opt, contexts: Sequence[History]) -> None:
        super().__init__(opt)
        distinct = list(dict.fromkeys(contexts))
        self._other = dict(zip(distinct, distinct[1:] + distinct[:1], strict=True))

    @cached_property
    def _loaded(self) -> tuple[Backbone, str, Vocabulary]:
        name = self.opt["language_model"]
        backbone, fingerprint = load_backbone(name, torch.float32)
        device = choose_device(not self.opt.get("no_cuda"))
        return backbone.to(device), fingerprint, Vocabulary(load_tokenizer(name), "speakers")

    @cached_property
    def signature(self) -> str:
        return f"lm:{self._loaded[1][:12]}"

    def names(self, question: Question) -> list[str]:
        return ["context_fit", "fluency_loss"]

    def compute(self, replies: Sequence[Reply]) -> list[list[Score]]:
        starts = range(0, len(replies), _REPLIES_PER_PASS)
        return [each for at in starts for each in self._pass(replies[at : at + _REPLIES_PER_PASS])]

    @torch.no_grad()
    def _pass(self, replies: Sequence[Reply]) -> list[list[Score]]:
        backbone, _, vocabulary = self._loaded

        @cache
        def context(history: History) -> Segment:
            recent = vocabulary.transcript(history[-_CONTEXT_TOKENS:])[-_CONTEXT_TOKENS:]
            return Segment(backbone.embed([*vocabulary.start, *recent, *vocabulary.cue]))

        spans, most = [], min(_REPLY_TOKENS, backbone.window // 2)
        for reply in replies:
            tokens = vocabulary.whole_turn(reply.text[: most * MAX_CHARACTERS_PER_TOKEN])[:most]
            for history in (reply.question.history, self._other[reply.question.history]):
                spans.append(Span.after(context(history), tokens, backbone))
        losses = [-score.log_probs.mean().item() for score in score_spans(backbone, spans)]
        return [
            [Score(float(own < other and bool(reply.text.strip()))), Score(own)]
            for reply, own, other in zip(replies, losses[::2], losses[1::2], strict=True)
        ]
