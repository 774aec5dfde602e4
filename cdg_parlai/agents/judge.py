"""The base of every agent that judges a reply's attributes."""

from abc import abstractmethod
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import torch
from parlai.core.message import Message
from parlai.core.metrics import Metric
from parlai.core.opt import Opt
from parlai.core.params import ParlaiParser
from parlai.core.torch_agent import Batch, History, Output

from cdg_parlai.agents.base import BaseAgent, Shared
from cdg_parlai.attributes import Attributes
from cdg_parlai.compat import flags
from cdg_parlai.compat.text import MAX_CHARACTERS_PER_TOKEN, NoDictionary, NoHistory
from cdg_parlai.errors import CdgError
from cdg_parlai.modeling.pretrained import load_reading
from cdg_parlai.modeling.tuned import Tuned

_ENCODER_TOKENS = 512
_UNREAD_FLAGS = ("text_truncate", "truncate", "history_size", "rank_candidates")


@dataclass(frozen=True)
class Case:
    reply: Sequence[int]
    attributes: Attributes
    is_gold: bool  # a task's label, whose attributes are the truth and not a question


class JudgeAgent(BaseAgent):
    """Judges a turn's `response`, else its label, else its text. It never reads a history."""

    REMEMBERED: ClassVar[tuple[str, ...]] = (*BaseAgent.REMEMBERED, "label_truncate")

    @classmethod
    def add_cmdline_args(cls, parser: ParlaiParser, partial_opt: Opt | None = None) -> ParlaiParser:
        super().add_cmdline_args(parser, partial_opt)
        parser.set_defaults(label_truncate=96)
        if flags.is_training_script(partial_opt):
            parser.set_defaults(validation_max_exs=1024, log_every_n_steps=25)
        return parser

    @classmethod
    def history_class(cls) -> type[History]:
        return NoHistory

    def __init__(self, opt: Opt, shared: Shared | None = None) -> None:
        super().__init__(opt, shared)
        self.id, self.criterion = self.NAME, None
        if shared:
            return
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(self.opt["seed"])
            self.model = self.build_model().to(self.device).eval()  # dropout stays off
        states = self.load(self._weights_file) if self._weights_file else {}
        if self._should_initialize_optimizer():
            weights = [weight for weight in self.model.parameters() if weight.requires_grad]
            self.init_optim(weights, states.get("optimizer"), states.get("optimizer_type"))

    def _shared(self) -> tuple[str, ...]:
        return (*super()._shared(), "reading")

    def _complete_settings(self, opt: Opt) -> None:
        flags.check_range(opt, "label_truncate", 4)
        for key in _UNREAD_FLAGS:
            if key in flags.given(opt):
                raise CdgError(
                    f"{flags.flag(key)} is not supported: a judge reads only the reply, "
                    "up to --label-truncate"
                )

    def survey(self, shown: list[Attributes]) -> list[Attributes]:
        combinations = super().survey(shown)
        if not any(combinations):
            raise CdgError(f'{self.opt["task"]} has no "attributes" field, which a judge learns')
        return combinations

    def build_dictionary(self) -> NoDictionary:
        if self._should_initialize_optimizer():
            widest = load_reading(self.opt["backbone"], _ENCODER_TOKENS)
            self.fit_label_truncate(widest.encode, _ENCODER_TOKENS)
        self.reading = load_reading(self.opt["backbone"], self.opt["label_truncate"])
        return NoDictionary()

    @abstractmethod
    def build_model(self) -> Tuned: ...

    @abstractmethod
    def judge(self, cases: Sequence[Case], metrics: "CaseMetrics") -> list[dict[str, Any]]:
        """Each case's reply fields. In training, also add up the gradient."""

    @abstractmethod
    def describe(self, fields: dict[str, Any]) -> str:
        """The fields in words, for a chat."""

    def assess(self, replies: Sequence[tuple[str, Attributes]]) -> list[dict[str, Any]]:
        """The reply fields for texts and the attributes to ask about, outside any world."""
        cases = [Case(self._encode(text), self.resolve(asked), False) for text, asked in replies]
        with torch.no_grad():
            return self.judge(cases, CaseMetrics())

    def vectorize(self, obs: Message, history: History, **_: Any) -> Message:
        labels = obs.get("labels") or obs.get("eval_labels") or [obs.get("text") or ""]
        reply = labels[0] if obs.get("response") is None else obs["response"]
        obs["text_vec"] = torch.tensor(self._encode(reply), dtype=torch.long)
        return obs

    def _encode(self, text: str) -> list[int]:
        return self.reading.encode(text[: self.opt["label_truncate"] * MAX_CHARACTERS_PER_TOKEN])

    def batchify(self, obs_batch: list[Message], sort: bool = False) -> Batch:
        batch = super().batchify(obs_batch)
        turns = [obs_batch[index] for index in batch.valid_indices] if batch.batchsize else []
        batch["cases"] = [
            Case(turn["text_vec"].tolist(), self.attributes_of(turn), _is_gold(turn))
            for turn in turns
        ]
        return batch

    def train_step(self, batch: Batch) -> Output | None:
        if not hasattr(self, "optimizer"):
            with torch.no_grad():
                return self.eval_step(batch)
        self.zero_grad()
        self._judge_batch(batch.cases)
        self.update_params()
        return None

    def eval_step(self, batch: Batch) -> Output | None:
        if not batch.batchsize:
            return None
        replies = self._judge_batch(batch.cases)
        # Beside a label, a text would be scored as an attempt at it.
        texts = [
            None if case.is_gold else self.describe(fields)
            for case, fields in zip(batch.cases, replies, strict=True)
        ]
        return Output(texts, **{key: [fields[key] for fields in replies] for key in replies[0]})

    def _judge_batch(self, cases: Sequence[Case]) -> list[dict[str, Any]]:
        metrics = CaseMetrics()
        replies = self.judge(cases, metrics)
        for name, by_case in metrics.by_name.items():
            self.record_local_metric(name, [by_case.get(index) for index in range(len(cases))])
        return replies


class CaseMetrics:
    """Metrics for some of a batch's cases."""

    def __init__(self) -> None:
        self.by_name: dict[str, dict[int, Metric]] = defaultdict(dict)

    def add(self, name: str, case: int, metric: Metric) -> None:
        self.by_name[name][case] = self.by_name[name].get(case) + metric


def _is_gold(turn: Message) -> bool:
    return turn.get("response") is None and bool(turn.get("labels") or turn.get("eval_labels"))
