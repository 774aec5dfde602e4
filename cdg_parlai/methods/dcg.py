"""DCG: a frozen backbone, steered by an attribute-oriented and a task-oriented prompt."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice

import torch
from torch import Tensor, nn

from cdg_parlai.core.attributes import Attributes, Schema
from cdg_parlai.core.errors import CdgError
from cdg_parlai.engine.backbones.adapter import Adapter
from cdg_parlai.engine.backbones.backbone import Backbone, Reader, Stepper
from cdg_parlai.engine.layout import Segment
from cdg_parlai.engine.likelihood import Span, SpanScore, score_spans
from cdg_parlai.engine.text.vocabulary import Vocabulary
from cdg_parlai.engine.workers import batch_total
from cdg_parlai.methods.extensions import Loss, ScoredReply
from cdg_parlai.methods.generator import Generator, Pass, Turn, pack
from cdg_parlai.methods.guidance import Guidance
from cdg_parlai.methods.prompts import Conditioner


def disentanglement_loss(log_likelihoods: Tensor) -> Tensor:
    """Equation 1, from the reply's log-likelihood under each combination, the gold one first."""
    return -log_likelihoods.log_softmax(dim=0)[0]


@dataclass(frozen=True)
class Objective:
    """Equation 3: alpha * disentanglement + (1 - alpha) * language modelling."""

    alpha: float = 0.1
    length_normalised: bool = False  # Equation 1 on the mean log-probability, not the sum
    on_history: bool = False  # Equation 2 on the history as well as the reply


class Dcg(Generator):
    """Reads [task; history; attributes; reply], or with `prefix` [attributes; task; ...]."""

    def __init__(
        self,
        backbone: Backbone,
        vocabulary: Vocabulary,
        conditioner: Conditioner,
        task_prompt: nn.Parameter,
        prefix: bool,
        objective: Objective,
        adapter: Adapter | None = None,
    ) -> None:
        super().__init__(backbone, vocabulary)
        self.conditioner = conditioner
        self.task_prompt = task_prompt
        self.prefix = prefix
        self.objective = objective
        self.adapter = adapter
        self.extra_loss: Loss | None = None

    def passes(self, turns: Sequence[Turn], max_tokens: int) -> Iterator[Pass]:
        turns = [self._fit(turn, turn.pseudo, len(turn.reply)) for turn in turns]
        tokens = sum(len(turn.reply) + len(self._scored_history(turn)) for turn in turns)
        per_token = 1 / batch_total(tokens, self.backbone.device)
        per_turn = 1 / batch_total(len(turns), self.backbone.device)
        for run in pack([self._size(turn) for turn in turns], max_tokens):
            yield self._pass(turns[run], per_token, per_turn)

    def start(
        self, turns: Sequence[Turn], max_length: int, guidance: Guidance, schema: Schema
    ) -> Stepper:
        """Begin each turn's reply."""

        def read(combinations: list[list[Attributes]]) -> Reader:
            tree = _Tree(self)
            grown = [
                tree.grow(self._fit(turn, own, max_length).history, own)
                for turn, own in zip(turns, combinations, strict=True)
            ]
            return self.backbone.start([[context for _, context in each] for each in grown])

        return guidance.start(read, [turn.attributes for turn in turns], schema)

    def likelihoods(
        self, turns: Sequence[Turn], replies: Sequence[Sequence[int]], max_tokens: int
    ) -> Tensor:
        """Each reply's log-likelihood after each turn, on the host: (turns, replies)."""
        longest, found = max(map(len, replies)), []
        turns = [self._fit(turn, (), longest) for turn in turns]
        for run in pack([self._size(turn) + sum(map(len, replies)) for turn in turns], max_tokens):
            tree = _Tree(self)
            contexts = [tree.grow(turn.history, [turn.attributes])[0][1] for turn in turns[run]]
            spans = [Span.after(each, own, self.backbone) for each in contexts for own in replies]
            found += [score.log_probs.sum() for score in score_spans(self.backbone, spans)]
        return torch.stack(found).view(len(turns), -1).cpu()

    def _pass(self, turns: Sequence[Turn], per_token: float, per_turn: float) -> Pass:
        tree = _Tree(self)
        spans = [span for turn in turns for span in self._spans(tree, turn)]
        scores = iter(score_spans(self.backbone, spans))

        alpha, losses, golds = self.objective.alpha, [], []
        metrics: dict[str, list[float | None]] = defaultdict(list)
        for turn in turns:
            history, *replies = islice(scores, 2 + len(turn.pseudo))
            likelihoods = torch.stack([reply.log_probs.sum() for reply in replies])
            language = -(history.log_probs.sum() + likelihoods[0])
            length = len(turn.reply) if self.objective.length_normalised else 1
            contrast = disentanglement_loss(likelihoods / length)
            losses.append(alpha * contrast * per_turn + (1 - alpha) * language * per_token)
            golds.append(replies[0])
            metrics["disentanglement"].append(contrast.item() if turn.pseudo and alpha else None)
            if self.extra_loss and self.training:
                extra = self.extra_loss(_scored(turn, replies)).reshape(())
                losses.append(extra * per_turn)
                metrics["extra_loss"].append(extra.item())
        return Pass(torch.stack(losses).sum(), golds, metrics)

    def _spans(self, tree: "_Tree", turn: Turn) -> list[Span]:
        """The scored history, then the reply under each combination."""
        branches = tree.grow(turn.history, [turn.attributes, *turn.pseudo])
        replies = [Span.after(context, turn.reply, self.backbone) for _, context in branches]
        return [Span(branches[0][0], self._scored_history(turn)), *replies]

    def _scored_history(self, turn: Turn) -> Sequence[int]:
        # The first token is left out: with no prompt before it, nothing predicts it.
        return turn.history[1:] if self.objective.on_history else ()

    def _fit(self, turn: Turn, others: Sequence[Attributes], reply_length: int) -> Turn:
        """Cut the oldest history, and only that, until every branch fits the backbone's window."""
        attributes = max(len(self.conditioner.tokens(each)) for each in [turn.attributes, *others])
        fixed = len(self.vocabulary.start) + len(self.task_prompt) + len(self.vocabulary.cue)
        room = self.backbone.window - fixed - attributes - reply_length
        if room < 1:
            raise CdgError(
                f"the attributes ({attributes} tokens), the task prompt ({fixed}) and the reply "
                f"({reply_length}) leave no room for a turn in the backbone's "
                f"{self.backbone.window}; shorten the attributes or lower --label-truncate"
            )
        return replace(turn, history=turn.history[-room:])

    def _size(self, turn: Turn) -> int:
        branch = len(self.conditioner.tokens(turn.attributes)) + len(turn.reply)
        if self.prefix:
            return (1 + len(turn.pseudo)) * (len(self.task_prompt) + len(turn.history) + branch)
        return len(turn.history) + (1 + len(turn.pseudo)) * branch


def _scored(turn: Turn, replies: Sequence[SpanScore]) -> ScoredReply:
    log_probs = torch.stack([each.log_probs for each in replies])
    hidden = replies[0].hidden.float()
    return ScoredReply(turn.attributes, turn.reply, log_probs[0], hidden, log_probs[1:])


class _Tree:
    """The segments of one pass. Turns share the prompts and the history that they begin with."""

    def __init__(self, model: Dcg) -> None:
        self._model = model
        self._root = Segment(model.backbone.embed(model.vocabulary.start))
        self._task = self._root.then(model.task_prompt)
        self._cue = model.backbone.embed(model.vocabulary.cue)
        self._attribute_prompts: dict[object, Segment] = {}
        self._histories: dict[object, tuple[Segment, Segment]] = {}

    def grow(
        self, history: Sequence[int], combinations: Sequence[Attributes]
    ) -> list[tuple[Segment, Segment]]:
        """For each combination: the history up to its last token, and the reply's context."""
        prompts = [self._attribute_prompt(attributes) for attributes in combinations]
        if self._model.prefix:
            histories = [self._history(prompt, history) for prompt in prompts]
            return [(older, whole.then(self._cue)) for older, whole in histories]
        older, whole = self._history(self._task, history)
        return [(older, whole.then(prompt.embeddings).then(self._cue)) for prompt in prompts]

    def _history(self, parent: Segment, tokens: Sequence[int]) -> tuple[Segment, Segment]:
        """Up to its last token, and whole."""
        if (key := (parent, *tokens)) not in self._histories:
            embedded = self._model.backbone.embed(tokens)
            older = parent.then(embedded[:-1])
            self._histories[key] = older, older.then(embedded[-1:])
        return self._histories[key]

    def _attribute_prompt(self, attributes: Attributes) -> Segment:
        model, key = self._model, tuple(attributes.items())
        if key not in self._attribute_prompts:
            prompt = self._root.then(model.conditioner(model.backbone, attributes))
            self._attribute_prompts[key] = (
                prompt.then(model.task_prompt) if model.prefix else prompt
            )
        return self._attribute_prompts[key]
