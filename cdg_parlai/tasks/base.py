"""The two kinds of teacher: replies with attributes, and replies grounded on a passage."""

from abc import abstractmethod
from collections.abc import Iterable, Sequence
from functools import cached_property
from random import Random
from typing import Any, ClassVar

from parlai.core.message import Message
from parlai.core.metrics import SumMetric
from parlai.core.opt import Opt
from parlai.core.params import ParlaiParser
from parlai.core.teachers import FixedDialogTeacher
from parlai.utils.data import DatatypeHelper
from parlai.utils.distributed import get_rank, num_workers

from cdg_parlai.compat.flags import is_training_script
from cdg_parlai.core.errors import CdgError
from cdg_parlai.core.settings import check_range, flag
from cdg_parlai.evaluation.answerability import answerability_metrics
from cdg_parlai.evaluation.control import add_judge_flags, asked_measures, control_metrics
from cdg_parlai.evaluation.outcomes import outcome_shares
from cdg_parlai.evaluation.replies import Question, Reply
from cdg_parlai.tasks.examples import Example, epoch_order, order_by_passage, shuffled

_USUAL_METRICS = "default,bleu"
_TURNS_PER_PASSAGE = 8  # in a row in evaluation, so that a batch reads few passages


def add_split_flag(parser: ParlaiParser, group: Any, splits: Sequence[str]) -> None:
    """The first is the default. Tasks that train together and differ in it each keep theirs."""
    default = splits[0] if parser.get_default("cdg_split") in (None, splits[0]) else "auto"
    group.add_argument("--cdg-split", default=default, help=f"One of {', '.join(splits)}.")


class ExampleTeacher(FixedDialogTeacher):
    """Serves each example as one episode, with the history joined by newlines."""

    SHOWN_FIELDS: ClassVar[str]

    @classmethod
    def add_cmdline_args(cls, parser: ParlaiParser, partial_opt: Opt | None = None) -> ParlaiParser:
        super().add_cmdline_args(parser, partial_opt)
        if "display_add_fields" in (partial_opt or {}):
            parser.set_defaults(display_add_fields=cls.SHOWN_FIELDS)
        if partial_opt and "metrics" in partial_opt:
            add_judge_flags(parser)
            if partial_opt["metrics"] == "default":  # the report has a default of its own
                parser.set_defaults(metrics=_USUAL_METRICS)
        return parser

    def __init__(self, opt: Opt, shared: dict[str, Any] | None = None) -> None:
        self._measures = shared["measures"] if shared else asked_measures(opt)
        if self._measures and not shared:  # they join ParlAI's metrics, and displace none
            opt = Opt(opt, metrics=f"{_USUAL_METRICS},{opt['metrics']}")
        # Our examples are in memory, so a stream is shuffled too.
        self.random = DatatypeHelper.should_cycle(opt["datatype"])
        super().__init__(opt, shared)
        self._orders: dict[int, list[int]] = shared["orders"] if shared else {}
        if not shared:
            fold = DatatypeHelper.fold(self.datatype)
            self.examples = self.arrange(self.load(fold))
            if not self.examples:
                raise CdgError(f"{self.id} has no {fold} examples with these settings")
            if fold != "train":
                self.examples = self.examples[get_rank() :: num_workers()]
        self.reset()

    @abstractmethod
    def load(self, fold: str) -> Iterable[Example]: ...

    @abstractmethod
    def order_epoch(self, random: Random) -> list[int]: ...

    @abstractmethod
    def fields(self, example: Example) -> dict[str, Any]:
        """What the example's message holds beside its text and labels."""

    def arrange(self, examples: Iterable[Example]) -> list[Example]:
        """The order of evaluation, in which the first few hundred stand for the whole fold."""
        return shuffled(examples)

    def choice(self, key: str, choices: Sequence[str]) -> str:
        # Not argparse's choices: tasks share a flag's name, and each has its own values.
        if self.opt[key] not in choices:
            raise CdgError(
                f"{flag(key)} {self.opt[key]} is unknown; {self.id} has {', '.join(choices)}"
            )
        return self.opt[key]

    def split(self, splits: Sequence[str]) -> str:
        return splits[0] if self.opt["cdg_split"] == "auto" else self.choice("cdg_split", splits)

    def share(self) -> dict[str, Any]:
        return super().share() | {"orders": self._orders, "measures": self._measures}

    def num_episodes(self) -> int:
        return len(self.examples)

    def num_examples(self) -> int:
        return len(self.examples)

    def next_episode_idx(self, num_eps: int | None = None, loop: bool | None = None) -> int:
        """Go through seeded epochs, where ParlAI would draw with replacement."""
        if not self.training:
            return super().next_episode_idx(num_eps, loop)
        self.index.value += 1
        # Each worker takes its own batch, and together they take one process's larger batch.
        batch, place = divmod(self.index.value, self.opt["batchsize"])
        served = (batch * num_workers() + get_rank()) * self.opt["batchsize"] + place
        epoch, position = divmod(served, len(self.examples))
        if not self.random:
            return position
        if epoch not in self._orders:
            self._orders.clear()
            random = Random(f"{self.opt.get('seed')}/{self.opt.get('teacher_seed')}/{epoch}")
            self._orders[epoch] = self.order_epoch(random)
        return self._orders[epoch][position]

    def get(self, episode_idx: int, entry_idx: int = 0) -> Message:
        example = self.examples[episode_idx]
        text, labels = "\n".join(example.history), [example.response]
        return Message(text=text, labels=labels, episode_done=True, **self.fields(example))

    def custom_evaluation(self, turn: Message, labels: Sequence[str], reply: Message) -> None:
        if self._measures and reply.get("text") is not None:
            judged = Reply(Question.of(turn, labels), reply["text"])
            for name, metric in control_metrics(self._measures, judged):
                self.metrics.add(name, metric)


class AttributeTeacher(ExampleTeacher):
    SHOWN_FIELDS = "attributes"

    @classmethod
    def add_cmdline_args(cls, parser: ParlaiParser, partial_opt: Opt | None = None) -> ParlaiParser:
        super().add_cmdline_args(parser, partial_opt)
        if is_training_script(partial_opt):
            group = parser.add_argument_group("cdg_parlai tasks")
            group.add_argument(
                "--cdg-train-share",
                type=float,
                default=1.0,
                help="Train on a seeded share of the examples, as in the paper's few-shot runs.",
            )
            group.add_argument(
                "--cdg-balance",
                type=float,
                default=0.75,
                help="How often training draws rare combinations: from 0, as often as they "
                "occur, to 1, all equally often.",
            )
        return parser

    def arrange(self, examples: Iterable[Example]) -> list[Example]:
        mixed = shuffled(examples)
        if not self.training or "cdg_train_share" not in self.opt:
            return mixed
        check_range("cdg_train_share", self.opt["cdg_train_share"], 0, 1)
        return mixed[: round(len(mixed) * self.opt["cdg_train_share"])]

    def order_epoch(self, random: Random) -> list[int]:
        if "cdg_balance" in self.opt:
            check_range("cdg_balance", self.opt["cdg_balance"], 0, 1)
        return epoch_order(self.examples, self.opt.get("cdg_balance", 0), random)

    def fields(self, example: Example) -> dict[str, Any]:
        items = example.attributes.items()
        return {"attributes": {name: v if isinstance(v, str) else list(v) for name, v in items}}


class GroundedTeacher(ExampleTeacher):
    SHOWN_FIELDS = "knowledge,answerable,answerable_prob"

    def arrange(self, examples: Iterable[Example]) -> list[Example]:
        mixed = shuffled(examples)
        if self.random:
            return mixed
        return [mixed[index] for index in order_by_passage(mixed, _TURNS_PER_PASSAGE, Random(0))]

    def order_epoch(self, random: Random) -> list[int]:
        return order_by_passage(self.examples, self.opt["batchsize"] * num_workers(), random)

    def fields(self, example: Example) -> dict[str, Any]:
        fields = {"knowledge": example.knowledge, "answerable": example.answerable}
        expected = {"expected_fact": example.expected_fact, "expected_file": example.expected_file}
        return fields | {name: list(values) for name, values in expected.items() if values}

    def custom_evaluation(self, turn: Message, labels: Sequence[str], reply: Message) -> None:
        super().custom_evaluation(turn, labels, reply)
        for name, metric in answerability_metrics(turn["answerable"], labels, reply):
            self.metrics.add(name, metric)
        if self._expects_answers and reply.get("text"):
            file = (reply.get("source") or {}).get("file")
            judged = Reply(
                Question.of(turn, labels), reply["text"], reply.get("answerable"), None, file
            )
            for name, value in outcome_shares(judged).items():
                self.metrics.add(name, SumMetric(value))

    @cached_property
    def _expects_answers(self) -> bool:
        return any(each.expected_fact or each.expected_file for each in self.examples)
