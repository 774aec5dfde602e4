"""The base of every agent that writes replies."""

from abc import abstractmethod
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, ClassVar

import torch
from parlai.core.message import Message
from parlai.core.metrics import AverageMetric
from parlai.core.opt import Opt
from parlai.core.params import ParlaiParser
from parlai.core.torch_agent import Batch, History, Output
from parlai.core.torch_generator_agent import PPLMetric, TorchGeneratorAgent
from parlai.utils.misc import warn_once

from cdg_parlai.agents.base import BaseAgent, Shared
from cdg_parlai.agents.decoder import DECODING_FLAGS, Decoder, check_decoding_flags
from cdg_parlai.attributes import Attributes
from cdg_parlai.compat import flags
from cdg_parlai.compat.text import BackboneDictionary, TurnHistory
from cdg_parlai.errors import CdgError
from cdg_parlai.modeling.backbone import Backbone, Stepper
from cdg_parlai.modeling.causal import load_backbone, load_tokenizer
from cdg_parlai.modeling.decoding import Watcher
from cdg_parlai.modeling.generator import Generator, Turn
from cdg_parlai.modeling.likelihood import SpanScore
from cdg_parlai.modeling.products import HAS_ONEDNN
from cdg_parlai.modeling.transformer import Transformer
from cdg_parlai.modeling.vocabulary import Vocabulary

_TRUNCATION = ("text_truncate", "label_truncate")

# A message's "listener" hears the reply's settled text and length in tokens. False ends it.
Listener = Callable[[str, int], bool]


class GeneratorAgent(BaseAgent, TorchGeneratorAgent):
    """A subclass builds its `Generator`, and writes a batch's replies with it."""

    ARCHITECTURE: ClassVar[tuple[str, ...]] = (*BaseAgent.ARCHITECTURE, "turn_format")
    REMEMBERED: ClassVar[tuple[str, ...]] = (
        *BaseAgent.REMEMBERED,
        *DECODING_FLAGS,
        *_TRUNCATION,
        "history_size",
    )
    NEEDS_ATTRIBUTES: ClassVar[bool] = False  # in training
    REUSES_PROMPTS: ClassVar[bool] = True

    model: Generator

    @classmethod
    def add_cmdline_args(cls, parser: ParlaiParser, partial_opt: Opt | None = None) -> ParlaiParser:
        super().add_cmdline_args(parser, partial_opt)
        group = parser.add_argument_group("cdg_parlai generators")
        group.add_argument(
            "--turn-format",
            default="auto",
            choices=["auto", "speakers", "eos"],
            help="Write turns as A: and B: lines, or end each with the end token. "
            "auto is eos for DialoGPT, else speakers.",
        )
        group.add_argument(
            "--quantize",
            default="none",
            choices=["none", "int8"],
            help="int8 saves memory on an x86 CPU, and often time. It cannot train.",
        )
        group.add_argument(
            "--block-profanity",
            type="bool",
            default=True,
            help="Block common English swear words and slurs, beside any block list of yours.",
        )
        parser.set_defaults(text_truncate=400, label_truncate=64, split_lines=True)
        parser.set_defaults(beam_block_ngram=3)  # small models loop without it
        if "metrics" in (partial_opt or {}):
            parser.set_defaults(metrics="default,bleu")
        if (partial_opt or {}).get("task") == "interactive":
            parser.set_defaults(task="cdg_parlai")  # for our chat world, with its commands
        if flags.is_training_script(partial_opt):
            parser.set_defaults(validation_metric="ppl")
        return parser

    @classmethod
    def history_class(cls) -> type[History]:
        return TurnHistory

    def __init__(self, opt: Opt, shared: Shared | None = None) -> None:
        super().__init__(opt, shared)
        self.id = self.NAME
        # A quarter of the window at most, so that a large --truncate leaves room for the history.
        self.label_truncate = min(self.opt["label_truncate"], self.model.backbone.window // 4)
        if not shared:
            self.decoder = Decoder(self.opt, self.vocabulary, self.device)
            self._speed_up(self.model)

    def _speed_up(self, model: Generator) -> None:
        backbone = model.backbone
        if not self._should_initialize_optimizer():
            if self.REUSES_PROMPTS:
                backbone.remember_prompts()
            if model.adapter:
                model.adapter.merge()
        if self.opt["quantize"] == "none":
            backbone.pack()
        elif not (HAS_ONEDNN and self.device.type == "cpu"):
            raise CdgError("--quantize int8 needs an x86 CPU; leave it out, or add --no-cuda")
        elif isinstance(backbone, Transformer):
            backbone.quantize()
        else:
            raise CdgError("--quantize int8 needs a backbone of the GPT-2 or Llama family")

    def _shared(self) -> tuple[str, ...]:
        return (*super()._shared(), "vocabulary", "decoder")

    def _complete_settings(self, opt: Opt) -> None:
        for key in _TRUNCATION:
            if "truncate" in flags.given(opt) and key not in flags.given(opt):
                opt[key] = opt["truncate"]
            flags.check_range(opt, key, 1)
        if opt["turn_format"] == "auto":
            opt["turn_format"] = "eos" if "dialogpt" in opt["backbone"].lower() else "speakers"
        if opt["quantize"] == "int8":
            if self._should_initialize_optimizer() or opt["dtype"] not in ("auto", "fp32"):
                raise CdgError("--quantize int8 is for a trained model, and needs --dtype fp32")
            opt["dtype"] = "fp32"
        check_decoding_flags(opt)

    def survey(self, shown: list[Attributes]) -> list[Attributes]:
        combinations = super().survey(shown)
        if self.NEEDS_ATTRIBUTES and not any(combinations):
            raise CdgError(f'{self.opt["task"]} has no "attributes" field, which {self.NAME} needs')
        return combinations

    def build_dictionary(self) -> BackboneDictionary:
        tokenizer = load_tokenizer(self.opt["backbone"])
        self.vocabulary = Vocabulary(tokenizer, self.opt["turn_format"], self.tokenization)
        return BackboneDictionary(self.vocabulary)

    def build_model(self) -> Generator:
        backbone, self.fingerprint = load_backbone(self.opt["backbone"], self.dtype)
        self.fit_label_truncate(self.vocabulary.whole_turn, self.reply_room(backbone.window))
        return self.build_generator(backbone).to(self.device)

    def reply_room(self, window: int) -> int:
        return window // 4

    def reseed(self, seed: int) -> None:
        self.decoder.random.manual_seed(seed)

    def load(self, path: str) -> dict[str, Any]:
        if self._should_initialize_optimizer() or not hasattr(self, "decoder"):
            return super().load(path)
        self.model = self.build_model()  # the old weights are merged into the old backbone
        states = super().load(path)
        self._speed_up(self.model)
        return states

    def _load_beam_block_list(self) -> None:
        """The decoder reads the list: ParlAI's reader only logs a missing file."""

    @abstractmethod
    def build_generator(self, backbone: Backbone) -> Generator: ...

    @abstractmethod
    def write_replies(self, batch: Batch) -> dict[str, Any]:
        """The reply's fields, each with a value for every turn."""

    def prepare_for_training(self, turns: list[Turn]) -> list[Turn]:
        return turns

    def _set_text_vec(self, obs: Message, history: History, truncate: int) -> Message:
        # ParlAI gives an empty turn no tokens, and then no reply.
        if "text" in obs and "text_vec" not in obs:
            obs["text_vec"] = obs["full_text_vec"] = history.get_history_vec()
            obs["full_text"] = history.get_history_str()
        return super()._set_text_vec(obs, history, truncate)

    def _vectorize_text_with_truncate_stats(
        self, text: str, add_start: bool, add_end: bool, truncate: int, truncate_left: bool
    ) -> tuple[torch.Tensor, int, bool]:
        """A label. ParlAI would always end it with a token of its own."""
        tokens = self.vocabulary.whole_turn(text)
        return torch.tensor(tokens[:truncate]), len(tokens), len(tokens) > truncate

    def batchify(self, obs_batch: list[Message], sort: bool = False) -> Batch:
        batch = super().batchify(obs_batch)
        messages = [obs_batch[index] for index in batch.valid_indices] if batch.batchsize else []
        batch["messages"] = messages
        batch["turns"] = [self.make_turn(message) for message in messages]
        return batch

    def make_turn(self, message: Message) -> Turn:
        history = message.get("text_vec", self.EMPTY).tolist() or self.vocabulary.transcript([""])
        reply = message.get("labels_vec", message.get("eval_labels_vec", self.EMPTY))
        return Turn(history, reply.tolist(), self.attributes_of(message))

    def train_step(self, batch: Batch) -> Output | None:
        if not hasattr(self, "optimizer"):
            warn_once("this agent was not built to train, so it only scores the labels")
            with torch.no_grad():
                return self.eval_step(batch)
        self.model.train()
        self.zero_grad()
        self._score(self.prepare_for_training(batch.turns))
        self.update_params()
        return None

    def eval_step(self, batch: Batch) -> Output | None:
        if batch.text_vec is None:
            return None
        self.model.eval()
        output = Output()
        if batch.label_vec is not None:
            scores = self._score(batch.turns)
            if self.show_token_details:
                output.token_losses = list(map(self._token_losses, batch.turns, scores))
        if self.rank_candidates and batch.candidates:
            output.text_candidates = list(map(self._rank, batch.turns, batch.candidates))
        if not self.skip_generation:
            output.update(self.write_replies(batch))
        return output

    def replies_from(self, batch: Batch, stepper: Stepper) -> dict[str, Any]:
        """The reply's fields, where `stepper` holds all the batch's turns."""
        replies = self.decode(batch, stepper, range(batch.batchsize))
        return {"text": [each[0][0] for each in replies], "beam_texts": replies}

    def decode(
        self, batch: Batch, stepper: Stepper, indices: Sequence[int]
    ) -> list[list[tuple[str, float]]]:
        """Replies and their scores, best first, to the turns `indices` that `stepper` holds."""
        padded = batch.get("full_text_vec", batch.text_vec)[list(indices)]
        histories = [row[row != self.NULL_IDX].tolist() for row in padded]
        watchers = [self._watcher(batch.messages[index].get("listener")) for index in indices]
        replies = self.decoder(stepper, histories, self.label_truncate, watchers)
        lengths = {
            i: AverageMetric(len(r[0].tokens)) for i, r in zip(indices, replies, strict=True)
        }
        self.record_local_metric("gen_n_toks", [lengths.get(i) for i in range(batch.batchsize)])
        return [[(self.dict.vec2txt(tokens), score) for tokens, score in each] for each in replies]

    def _watcher(self, listener: Listener | None) -> Watcher | None:
        def watch(tokens: Sequence[int]) -> bool:
            assert listener
            # Among several beams the best may still change, and a letter may be half written.
            text = self.dict.vec2txt(tokens).rstrip("\ufffd ") if self.opt["beam_size"] == 1 else ""
            return listener(text, len(tokens))

        return watch if listener else None

    def _score(self, turns: Sequence[Turn]) -> list[SpanScore]:
        """Record the replies' metrics; in training, also add up the gradient."""
        scores: list[SpanScore] = []
        extras: dict[str, list[AverageMetric | None]] = defaultdict(list)
        for part in self.model.passes(turns, self.opt["tokens_per_pass"]):
            if part.loss.requires_grad:
                self.backward(part.loss)
            scores += part.replies
            for name, values in part.metrics.items():
                extras[name] += [None if v is None else AverageMetric(v) for v in values]
        if scores:
            self._record_likelihood(scores)
        for name, metrics in extras.items():
            if any(metric is not None for metric in metrics):
                self.record_local_metric(name, metrics)
        return scores

    def _record_likelihood(self, scores: Sequence[SpanScore]) -> None:
        losses = [-score.log_probs.sum().item() for score in scores]
        lengths = [len(score.log_probs) for score in scores]
        hits = [score.correct.sum().item() for score in scores]
        self.record_local_metric("loss", AverageMetric.many(losses, lengths))
        self.record_local_metric("ppl", PPLMetric.many(losses, lengths))
        self.record_local_metric("token_acc", AverageMetric.many(hits, lengths))

    def _token_losses(self, turn: Turn, score: SpanScore) -> list[tuple[str, float]]:
        texts = [self.vocabulary.decode([token]) for token in turn.reply]
        return list(zip(texts, (-score.log_probs).tolist(), strict=True))

    def _rank(self, turn: Turn, candidates: Sequence[str] | None) -> list[str] | None:
        if not candidates:
            return None
        replies = map(self.vocabulary.whole_turn, candidates)
        turns = [replace(turn, reply=reply[: self.label_truncate]) for reply in replies]
        parts = self.model.passes(turns, self.opt["tokens_per_pass"])
        losses = [-reply.log_probs.mean().item() for part in parts for reply in part.replies]
        return [text for _, text in sorted(zip(losses, candidates, strict=True))]


def require_fp32(opt: Opt) -> None:
    if opt["dtype"] not in ("auto", "fp32"):
        raise CdgError(f"--dtype {opt['dtype']} cannot hold a fully tuned backbone; use fp32")
    opt["dtype"] = "fp32"
