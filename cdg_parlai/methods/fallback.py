"""Fallback: one model predicts a control token, and then replies under it.

It reads [knowledge; history; GEN; ANS or UNANS; reply]. The three control tokens are
trained vectors outside the tokenizer, so no text can become one.
"""

from abc import abstractmethod
from collections.abc import Callable, Iterator, Sequence

import torch
from torch import Tensor, nn

from cdg_parlai.engine.backbones.adapter import Adapter
from cdg_parlai.engine.backbones.backbone import Backbone, Reader, Stepper
from cdg_parlai.engine.layout import Layout, Segment
from cdg_parlai.engine.likelihood import Span, read_spans
from cdg_parlai.engine.text.vocabulary import Vocabulary
from cdg_parlai.engine.workers import batch_total
from cdg_parlai.methods.generator import Pass, Turn
from cdg_parlai.methods.grounded import Grounded
from cdg_parlai.methods.word_marks import WordMarks

UNANS, ANS, GEN = range(3)
_FIRST_MEANINGS = (" unknown", " answer", " relevant")
_HEAD_GAIN = 10  # the length of the verdict head's input


class Controlled(Grounded):
    """Replies under a control token. A subclass says where the verdict comes from.

    control_share: the control token's share of the loss. None counts it as one more token.
    """

    def __init__(
        self,
        backbone: Backbone,
        vocabulary: Vocabulary,
        adapter: Adapter | None,
        control_share: float | None,
    ) -> None:
        super().__init__(backbone, vocabulary, adapter)
        self.control_share = control_share
        words = [backbone.embed(vocabulary.encode(word)).mean(dim=0) for word in _FIRST_MEANINGS]
        self.controls = nn.Parameter(torch.stack(words).detach())

    @abstractmethod
    def verdict_logits(self, turns: Sequence[Turn], hidden: Tensor) -> Tensor:
        """Of UNANS and ANS: (turns, 2). hidden: each turn's state at GEN."""

    def passes(self, turns: Sequence[Turn], max_tokens: int) -> Iterator[Pass]:
        tokens = batch_total(sum(len(turn.reply) for turn in turns), self.backbone.device)
        verdicts = batch_total(len(turns), self.backbone.device)
        share = self.control_share
        if share is None:
            share = verdicts / (verdicts + tokens)
        for run in self.runs(turns, max_tokens):
            controls = [ANS if turn.answerable else UNANS for turn in turns[run]]
            questions = self._questions(turns[run])
            spans = [
                Span.after(self._under(question, control), turn.reply, self.backbone)
                for question, control, turn in zip(questions, controls, turns[run], strict=True)
            ]
            replies, hidden = read_spans(self.backbone, spans, questions)
            verdict = nn.functional.cross_entropy(
                self.verdict_logits(turns[run], hidden),
                torch.tensor(controls, device=hidden.device),
                reduction="none",
            )
            language = -torch.cat([reply.log_probs for reply in replies]).sum()
            loss = share * verdict.sum() / verdicts + (1 - share) * language / tokens
            yield Pass(loss, replies, {"verdict_loss": verdict.tolist()})

    @torch.no_grad()
    def answerable(self, turns: Sequence[Turn]) -> list[float]:
        """Each turn's probability of ANS."""
        layout = Layout(questions := self._questions(turns))
        hidden = self.backbone.read(layout, [layout.last(question) for question in questions])
        return self.probabilities(turns, hidden)

    def start(self, turns: Sequence[Turn]) -> tuple[list[float], "StartUnder"]:
        """Each turn's probability of ANS, and how to begin some turns' replies under a control.

        Both controls are read in the verdict's pass, so the choice costs no second one.
        """
        rows = [[self._under(q, UNANS), self._under(q, ANS), q] for q in self._questions(turns)]
        reader = self.backbone.start(rows)
        probabilities = self.probabilities(turns, reader.hidden[:, GEN])
        return probabilities, lambda controls: _ChosenRows(reader, controls)

    def probabilities(self, turns: Sequence[Turn], hidden: Tensor) -> list[float]:
        return self.verdict_logits(turns, hidden).softmax(dim=-1)[:, ANS].tolist()

    def _questions(self, turns: Sequence[Turn]) -> list[Segment]:
        return [context.then(self.controls[GEN, None]) for context in self.contexts(turns)]

    def _under(self, question: Segment, control: int) -> Segment:
        return self.cued(question.then(self.controls[control, None]))


class Fallback(Controlled):
    """The verdict is the model's own, from a head on its state at GEN."""

    def __init__(
        self,
        backbone: Backbone,
        vocabulary: Vocabulary,
        adapter: Adapter | None,
        marks: WordMarks | None,
        control_share: float | None,
    ) -> None:
        super().__init__(backbone, vocabulary, adapter, control_share)
        self.marks = marks
        self.verdict_head = nn.Linear(backbone.head.shape[1], 2)
        # Not zeros, which would pass the adapter no gradient to set against the reply's.
        nn.init.normal_(self.verdict_head.weight, std=2 / backbone.head.shape[1] ** 0.5)
        nn.init.zeros_(self.verdict_head.bias)

    def verdict_logits(self, turns: Sequence[Turn], hidden: Tensor) -> Tensor:
        # At a fixed length, since GPT-2's hidden states reach the hundreds and Llama's do not.
        return self.verdict_head(nn.functional.normalize(hidden.float(), dim=-1) * _HEAD_GAIN)

    def embed_history(self, turn: Turn) -> Tensor:
        words = self.backbone.embed(turn.history)
        return words + self.marks(turn.history, turn.knowledge) if self.marks else words


StartUnder = Callable[[dict[int, int]], Stepper]  # from a turn's index to its control


class _ChosenRows:
    """Continues one row of some of a reader's prompts. rows: from a prompt to its row."""

    def __init__(self, reader: Reader, rows: dict[int, int]) -> None:
        self._reader = reader
        self._chosen: Tensor | None = torch.tensor(list(rows.items()), device=reader.hidden.device)
        self.logits = reader.backbone.logits(reader.hidden[list(rows), list(rows.values()), None])

    def advance(self, prompts: Tensor, origins: Tensor, tokens: Tensor) -> None:
        if self._chosen is not None:
            prompts, rows = self._chosen[prompts].unbind(dim=1)
            origins, self._chosen = rows[:, None].expand_as(origins), None
        self._reader.advance(prompts, origins, tokens)
        self.logits = self._reader.logits
