"""CoCon (Chan et al., 2021): a block in a frozen backbone weaves a content into a reply."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from cdg_parlai.core.settings import REPLY, TRAINING, Setting, at_least
from cdg_parlai.engine.backbones.backbone import Reader, Stepper
from cdg_parlai.engine.backbones.transformer import Transformer
from cdg_parlai.engine.decoding.constraints import Blocklist, Constraints
from cdg_parlai.engine.decoding.loop import generate
from cdg_parlai.engine.decoding.selection import BeamSearch
from cdg_parlai.engine.layout import Layout, Segment
from cdg_parlai.engine.likelihood import Span, SpanScore, score_spans
from cdg_parlai.engine.text.vocabulary import Vocabulary
from cdg_parlai.engine.workers import batch_total
from cdg_parlai.methods.baselines.untouched import Untouched, opened
from cdg_parlai.methods.generator import Parts, Pass, SteeringMethod, Turn, pack
from cdg_parlai.methods.prompts import Conditioner

_LOWER_SHARE = 7 / 24  # of the layers, below the block
_CYCLE_TOKENS = 16
_UPDATE_SCALE = 0.1  # of a state's own size, which differs a hundredfold between backbones

Tokens = Sequence[int]


class ContentBlock(nn.Module):
    """A transformer layer whose keys are the content's states and then the text's own."""

    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(width)
        self.attention = nn.MultiheadAttention(width, heads)
        last = nn.Linear(4 * width, width)
        self.mlp = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, 4 * width), nn.GELU(), last)
        for weight in last.parameters():
            nn.init.zeros_(weight)
        # The attention starts by passing on what it attends to, which it would be slow to learn.
        nn.init.eye_(self.attention.in_proj_weight[-width:])
        nn.init.eye_(self.attention.out_proj.weight)

    def forward(self, content: Tensor, text: Tensor, bias: Tensor) -> Tensor:
        """The text's last states, changed. bias: (those states, content), on the attention."""
        count = len(bias)
        causal = text.new_full((count, len(text)), -torch.inf).triu(len(text) - count + 1)
        keys = self.norm(torch.cat([content, text]))
        mask = torch.cat([bias, causal], dim=1)
        mixed = self.attention(keys[-count:], keys, keys, attn_mask=mask, need_weights=False)[0]
        size = text[-count:].square().mean(dim=1, keepdim=True).sqrt()
        return text[-count:] + _UPDATE_SCALE * size * (mixed + self.mlp(keys[-count:] + mixed))


class Cocon(Untouched):
    """Training never sees an attribute. Their words are the content when a reply is written."""

    backbone: Transformer

    def __init__(self, backbone: Transformer, vocabulary: Vocabulary) -> None:
        super().__init__(backbone, vocabulary)
        self.words = Conditioner(vocabulary)
        self.block = ContentBlock(backbone.width, backbone.heads.queries)
        self.learns_cycle = True

    def passes(self, turns: Sequence[Turn], max_tokens: int) -> Iterator[Pass]:
        tokens = batch_total(sum(len(turn.reply) for turn in turns), self.backbone.device)
        # Each reply is woven into its neighbour's context, and must be recovered from that.
        neighbours = [*turns[1:], *turns[:1]]
        for run in pack([len(turn.history) + 3 * len(turn.reply) for turn in turns], max_tokens):
            part = turns[run]
            own = [turn.reply[:-1] for turn in part]
            kinds: list[Sequence[Tokens]] = [own, [()] * len(part)]
            if self.learns_cycle or not self.training:
                kinds.append(self._write(neighbours[run], own))
            found = self.score(part, kinds, hide_next=(True, False, False))
            losses = torch.stack([-torch.cat([s.log_probs for s in each]).sum() for each in found])
            contents = [self.words.tokens(turn.attributes) for turn in part]
            replies = [each[1] for each in found] if self.training else self._only(part, contents)
            means = [
                loss / len(turn.reply) for loss, turn in zip(losses.tolist(), part, strict=True)
            ]
            yield Pass(losses.sum() / tokens, replies, {"reconstruction_loss": [*means]})

    def score(
        self, turns: Sequence[Turn], contents: Sequence[Sequence[Tokens]], hide_next: Sequence[bool]
    ) -> list[list[SpanScore]]:
        """Each turn's reply under each kind of content. `contents` is (kinds, turns).

        hide_next: for each kind, whether a token is kept from seeing the one that it predicts.
        """
        kinds, spans = len(contents), []
        for turn in turns:
            shared, last = self._context(turn, len(turn.reply))
            spans += [Span.after(shared.then(last), turn.reply, self.backbone) for _ in contents]
        states = self._lower([each for own in zip(*contents, strict=True) for each in own])
        layout = Layout(span.segment for span in spans)

        def condition(stream: Tensor) -> Tensor:
            places, changed = [], []
            for at, (span, content) in enumerate(zip(spans, states, strict=True)):
                path, bias = (
                    layout.path(span.segment),
                    stream.new_zeros(len(span.targets), len(content)),
                )
                bias.diagonal().fill_(-torch.inf if hide_next[at % kinds] else 0)
                places += path[-len(bias) :]
                changed.append(self.block(content, stream[path], bias))
            index = torch.tensor(places, device=stream.device)
            return stream.index_copy(0, index, torch.cat(changed))

        with self.between_layers(condition):
            scores = score_spans(self.backbone, spans)
        return [scores[at : at + kinds] for at in range(0, len(scores), kinds)]

    def start(
        self, turns: Sequence[Turn], contents: Sequence[Tokens], max_length: int, bias: float = 0
    ) -> Stepper:
        """bias: what is added to the attention on the content."""
        contexts = [
            shared.then(last) for shared, last in (self._context(t, max_length) for t in turns)
        ]
        return _Conditioned(self, contexts, self._lower(contents), bias)

    @contextmanager
    def between_layers(self, change: Callable[[Tensor], Tensor | None]) -> Iterator[None]:
        below = self.backbone.mlps[max(1, round(len(self.backbone.mlps) * _LOWER_SHARE)) - 1]
        with below.register_forward_hook(lambda _, __, stream: change(stream)):
            yield

    def _only(self, turns: Sequence[Turn], contents: Sequence[Tokens]) -> list[SpanScore]:
        return [each[0] for each in self.score(turns, [contents], [False])]

    def _context(self, turn: Turn, reply_length: int) -> tuple[Segment, Tensor]:
        """All but the last token, which the block leaves alone, and that token."""
        embedded = self.context(turn, reply_length)
        return Segment(embedded[:-1]), embedded[-1:]

    @torch.no_grad()
    def _lower(self, contents: Sequence[Tokens]) -> list[Tensor]:
        """The states below the block of each content, read after a turn's end."""
        root = Segment(self.backbone.embed([*self.vocabulary.start, self.vocabulary.pause]))
        room = self.backbone.window - root.length
        segments = [root.then(self.backbone.embed(each[:room])) for each in contents]
        layout = Layout(segments)
        streams: list[Tensor] = []
        with self.between_layers(streams.append):
            self.backbone.read(layout, [0])
        return [streams[0][layout.tokens(segment)] for segment in segments]

    @torch.no_grad()
    def _write(self, turns: Sequence[Turn], contents: Sequence[Tokens]) -> list[Tokens]:
        constraints = Constraints(Blocklist(self.vocabulary, [], self.backbone.device))
        stepper = self.start(turns, contents, _CYCLE_TOKENS)
        return [
            each[0].tokens for each in generate(stepper, BeamSearch(), constraints, _CYCLE_TOKENS)
        ]


class _Conditioned:
    """Keeps each row's states below the block, which are the block's keys."""

    def __init__(
        self, model: Cocon, contexts: Sequence[Segment], contents: Sequence[Tensor], bias: float
    ) -> None:
        self._model, self._bias, layout = model, bias, Layout(contexts)

        def condition(stream: Tensor) -> Tensor:
            paths = [layout.path(each) for each in contexts]
            self._rows = [[(c, stream[path])] for c, path in zip(contents, paths, strict=True)]
            index = torch.tensor([path[-1] for path in paths], device=stream.device)
            return stream.index_copy(0, index, self._newest())

        with model.between_layers(condition):
            self._reader: Reader = model.backbone.start([[each] for each in contexts])

    @property
    def logits(self) -> Tensor:
        return self._reader.logits

    def advance(self, prompts: Tensor, origins: Tensor, tokens: Tensor) -> None:
        def condition(stream: Tensor) -> Tensor:
            new = iter(stream[:, None])
            kept = (
                [self._rows[prompt][row] for row in rows]
                for prompt, rows in zip(prompts.tolist(), origins.tolist(), strict=True)
            )
            self._rows = [[(c, torch.cat([text, next(new)])) for c, text in rows] for rows in kept]
            return self._newest()

        with self._model.between_layers(condition):
            self._reader.advance(prompts, origins, tokens)

    def _newest(self) -> Tensor:
        return torch.cat(
            [
                self._model.block(content, text, text.new_full((1, len(content)), self._bias))
                for rows in self._rows
                for content, text in rows
            ]
        )


@dataclass(frozen=True)
class CoconMethod(SteeringMethod):
    NAME, LEARNS_ATTRIBUTES, REACHES_INSIDE = "cocon", False, True
    REUSES_PROMPTS = False  # its block needs every token's state

    cocon_bias: float = Setting(0.0, REPLY, kept=True, within=(-100, 100)).means(
        "Added to the attention on the content."
    )
    cocon_cycle_start: int = Setting(2000, TRAINING, within=at_least(0)).means(
        "Updates before the cycle loss joins, as in the authors' recipe. It learns from the "
        "block's own replies, which at first say nothing of their content."
    )

    def build(self, parts: Parts) -> Cocon:
        return Cocon(opened(parts.backbone, self), parts.vocabulary)

    def start(self, model: Cocon, turns: Sequence[Turn]) -> Stepper:
        contents = [model.words.tokens(turn.attributes) for turn in turns]
        return model.start(turns, contents, self.reply_limit(model), self.cocon_bias)
