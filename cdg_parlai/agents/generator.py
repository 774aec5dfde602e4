"""The base of every agent that writes replies. It scores labels, and asks a replier."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any, ClassVar

import torch
from parlai.core.message import Message
from parlai.core.metrics import AverageMetric
from parlai.core.opt import Opt
from parlai.core.params import ParlaiParser
from parlai.core.torch_agent import Batch, History, Output
from parlai.core.torch_generator_agent import PPLMetric, TorchGeneratorAgent
from parlai.utils import logging

from cdg_parlai.agents.base import BaseAgent, Shared
from cdg_parlai.agents.messages import as_fields, as_request
from cdg_parlai.compat.text import BackboneDictionary, TurnHistory
from cdg_parlai.core.exchange import Request
from cdg_parlai.engine.backbones.backbone import Backbone
from cdg_parlai.engine.likelihood import SpanScore
from cdg_parlai.methods.dcg_method import PromptedMethod
from cdg_parlai.methods.extensions import DecodingRule, Loss, Reranker
from cdg_parlai.methods.generator import Generator, GeneratorMethod, Parts, Turn
from cdg_parlai.methods.grounded import GroundedMethod
from cdg_parlai.methods.prompts import Conditioner
from cdg_parlai.replying.extended import Ruled, reranked
from cdg_parlai.replying.load import assemble
from cdg_parlai.replying.turns import transcript


class GeneratorAgent(BaseAgent, TorchGeneratorAgent):
    TRAINING: ClassVar[dict[str, Any]] = {"validation_metric": "ppl"}
    SHARED = (*BaseAgent.SHARED, "replier", "vocabulary")

    model: Generator
    settings: GeneratorMethod

    @classmethod
    def add_cmdline_args(cls, parser: ParlaiParser, partial_opt: Opt | None = None) -> ParlaiParser:
        super().add_cmdline_args(parser, partial_opt)
        parser.set_defaults(split_lines=True)
        if "metrics" in (partial_opt or {}):
            parser.set_defaults(metrics="default,bleu")
        task = (partial_opt or {}).get("task") or ""
        if issubclass(cls.METHOD, GroundedMethod) and "cdg_parlai:from_file" in task:
            parser.set_defaults(cdg_answers_as_passages=True)
        if task == "interactive":
            parser.set_defaults(task="cdg_parlai")  # for our chat world, with its commands
        return parser

    @classmethod
    def history_class(cls) -> type[History]:
        return TurnHistory

    def __init__(self, opt: Opt, shared: Shared | None = None) -> None:
        super().__init__(opt, shared)
        self.label_truncate = self.settings.reply_limit(self.model)

    # A method of one's own overrides any of these four. Each may read `self.vocabulary`.

    def conditioner(self, backbone: Backbone) -> Conditioner | None:
        return None

    def extra_loss(self, backbone: Backbone) -> Loss | None:
        return None

    def decoding_rule(self) -> DecodingRule | None:
        return None

    def reranker(self) -> Reranker | None:
        return None

    def building(self) -> dict[str, Any]:
        if not isinstance(settings := self.settings, PromptedMethod):
            return {}

        def build(parts: Parts) -> Generator:
            self.vocabulary = parts.vocabulary
            model = settings.build(parts, self.conditioner(parts.backbone))
            model.extra_loss = self.extra_loss(parts.backbone)
            return model

        return {"build": build}

    def _build(self, path: str | None) -> None:
        super()._build(path)
        self.vocabulary = self.model.vocabulary
        stages: dict[str, Any] = {}
        if rule := self.decoding_rule():
            stages["adjust"] = partial(Ruled, rule)
        if reranker := self.reranker():
            stages["choose"] = partial(reranked, reranker)
            if self.settings.beam_size == self.opt.get("candidates", 1) == 1:
                logging.warning(
                    "the reranker has one candidate; try --inference topk --beam-size 8"
                )
        self.replier = replace(assemble(self.model, self.settings, self.trains), **stages)

    def build_dictionary(self) -> BackboneDictionary:
        return BackboneDictionary(self.vocabulary)

    def build_model(self) -> Generator:
        return self.model

    def _load_beam_block_list(self) -> None:
        """The decoder reads the list: ParlAI's reader only logs a missing file."""

    def reseed(self) -> None:
        self.replier.write.stream.manual_seed(self.settings.seed)

    def _set_text_vec(self, obs: Message, history: History, truncate: int) -> Message:
        if "text" in obs:  # ParlAI sizes batches and counts cut histories by the tokens
            obs.force_set("turns", turns := history.turns())
            obs.force_set("text_vec", transcript(self.vocabulary, turns, truncate))
        return super()._set_text_vec(obs, history, truncate)

    def _vectorize_text_with_truncate_stats(
        self, text: str, add_start: bool, add_end: bool, truncate: int, truncate_left: bool
    ) -> tuple[torch.Tensor, int, bool]:
        """A label. ParlAI would always end it with a token of its own."""
        tokens = self.vocabulary.whole_turn(text)
        return torch.tensor(tokens[:truncate]), len(tokens), len(tokens) > truncate

    def batchify(self, obs_batch: list[Message], sort: bool = False) -> Batch:
        batch = super().batchify(obs_batch)
        batch["messages"] = [obs_batch[at] for at in batch.valid_indices] if batch.batchsize else []
        return batch

    def read(self, messages: Sequence[Message]) -> tuple[list[Request], list[Turn]]:
        """Observed messages as prepared requests, and as turns with their labels."""
        requests, turns = self.replier.prepare(list(map(as_request, messages)), self.settings), []
        for request, message in zip(requests, messages, strict=True):
            label = message.get("labels_vec", message.get("eval_labels_vec", self.EMPTY)).tolist()
            is_answerable = message.get("answerable") is None or bool(message["answerable"])
            turn = self.replier.turn(request, self.settings)
            turns.append(replace(turn, reply=label, answerable=is_answerable))
        return requests, turns

    def prepare_for_training(self, turns: list[Turn]) -> list[Turn]:
        return turns

    def learn(self, batch: Batch) -> None:
        turns = self.prepare_for_training(self.read(batch.messages)[1])
        self.model.train()
        self._score(turns)
        self.model.eval()

    def eval_step(self, batch: Batch) -> Output | None:
        if batch.text_vec is None:
            return None
        (requests, turns), output, silent = (
            self.read(batch.messages),
            Output(),
            self.settings.silent(),
        )
        is_only_judging = self.settings == silent
        if batch.label_vec is not None and not is_only_judging:
            scores = self._score(turns)
            if self.show_token_details:
                output.token_losses = list(map(self._token_losses, turns, scores))
        if self.rank_candidates and batch.candidates and not is_only_judging:
            output.text_candidates = list(map(self._rank, turns, batch.candidates))
        if is_only_judging or not self.skip_generation:
            output.update(self._reply(requests, self.settings))
        elif silent:
            output.update(self._reply(requests, silent), text=None)
        return output

    def _reply(self, requests: Sequence[Request], settings: GeneratorMethod) -> dict[str, Any]:
        """The replies' fields, each with a value for every turn."""
        replies = self.replier.reply(requests, settings)
        self.record(
            "gen_n_toks", [r.candidates[0].tokens if r.candidates else None for r in replies]
        )
        fields = list(map(as_fields, replies))
        keys = dict.fromkeys(key for own in fields for key in own)
        return {key: [own.get(key, []) for own in fields] for key in keys}

    def _score(self, turns: Sequence[Turn]) -> list[SpanScore]:
        """Record the replies' metrics; in training, also add up the gradient."""
        scores: list[SpanScore] = []
        extras: dict[str, list[float | None]] = defaultdict(list)
        for part in self.model.passes(turns, self.settings.tokens_per_pass):
            if part.loss.requires_grad:
                self.backward(part.loss)
            scores += part.replies
            for name, values in part.metrics.items():
                extras[name] += values
        for name, values in extras.items():
            self.record(name, values)
        if scores:
            losses = [-score.log_probs.sum().item() for score in scores]
            lengths = [len(score.log_probs) for score in scores]
            hits = [score.correct.sum().item() for score in scores]
            self.record_local_metric("loss", AverageMetric.many(losses, lengths))
            self.record_local_metric("ppl", PPLMetric.many(losses, lengths))
            self.record_local_metric("token_acc", AverageMetric.many(hits, lengths))
        return scores

    def _token_losses(self, turn: Turn, score: SpanScore) -> list[tuple[str, float]]:
        texts = [self.vocabulary.decode([token]) for token in turn.reply]
        return list(zip(texts, (-score.log_probs).tolist(), strict=True))

    def _rank(self, turn: Turn, candidates: Sequence[str] | None) -> list[str] | None:
        if not candidates:
            return None
        replies = map(self.vocabulary.whole_turn, candidates)
        turns = [replace(turn, reply=reply[: self.label_truncate]) for reply in replies]
        parts = self.model.passes(turns, self.settings.tokens_per_pass)
        losses = [-reply.log_probs.mean().item() for part in parts for reply in part.replies]
        return [text for _, text in sorted(zip(losses, candidates, strict=True))]
