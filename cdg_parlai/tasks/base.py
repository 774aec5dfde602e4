"""The teacher that all our tasks are served by."""

from abc import abstractmethod
from random import Random
from typing import Any

from parlai.core.message import Message
from parlai.core.opt import Opt
from parlai.core.params import ParlaiParser
from parlai.core.teachers import FixedDialogTeacher
from parlai.utils.data import DatatypeHelper

from cdg_parlai.compat.flags import check_range, is_training_script
from cdg_parlai.errors import CdgError
from cdg_parlai.tasks.examples import Example, Folds, epoch_order, shuffled


class ExampleTeacher(FixedDialogTeacher):
    """Serves each example as one episode, with the history joined by newlines."""

    SHOWN_FIELDS = "attributes"

    @classmethod
    def add_cmdline_args(cls, parser: ParlaiParser, partial_opt: Opt | None = None) -> ParlaiParser:
        super().add_cmdline_args(parser, partial_opt)
        if is_training_script(partial_opt):
            parser.add_argument_group("cdg_parlai tasks").add_argument(
                "--cdg-balance",
                type=float,
                default=0.5,
                help="How often training draws rare combinations: from 0, as often as they "
                "occur, to 1, all equally often.",
            )
        if "display_add_fields" in (partial_opt or {}):
            parser.set_defaults(display_add_fields=cls.SHOWN_FIELDS)
        if "metrics" in (partial_opt or {}):
            parser.set_defaults(metrics="default,bleu")
        return parser

    def __init__(self, opt: Opt, shared: dict[str, Any] | None = None) -> None:
        super().__init__(opt, shared)
        self._orders: dict[int, list[int]] = shared["orders"] if shared else {}
        if not shared:
            if "cdg_balance" in opt:
                check_range(opt, "cdg_balance", 0, 1)
            fold = DatatypeHelper.fold(self.datatype)
            # Shuffled, so that the first few hundred stand for the whole fold.
            self.examples: list[Example] = shuffled(self.load_folds()[fold])
            if not self.examples:
                raise CdgError(f"{self.id} has no {fold} examples with these settings")
        self.reset()

    @abstractmethod
    def load_folds(self) -> Folds: ...

    def share(self) -> dict[str, Any]:
        return super().share() | {"orders": self._orders}

    def num_episodes(self) -> int:
        return len(self.examples)

    def num_examples(self) -> int:
        return len(self.examples)

    def next_episode_idx(self, num_eps: int | None = None, loop: bool | None = None) -> int:
        """Go through seeded epochs, where ParlAI would draw with replacement."""
        if not self.random:
            return super().next_episode_idx(num_eps, loop)
        self.index.value += 1
        epoch, position = divmod(self.index.value, len(self.examples))
        if epoch not in self._orders:
            self._orders.clear()
            random = Random(f"{self.opt.get('seed')}/{self.opt.get('teacher_seed')}/{epoch}")
            self._orders[epoch] = self.order_epoch(random)
        return self._orders[epoch][position]

    def order_epoch(self, random: Random) -> list[int]:
        return epoch_order(self.examples, self.opt.get("cdg_balance", 0), random)

    def get(self, episode_idx: int, entry_idx: int = 0) -> Message:
        example = self.examples[episode_idx]
        return Message(
            text="\n".join(example.history),
            labels=[example.response],
            attributes={
                name: value if isinstance(value, str) else list(value)
                for name, value in example.attributes.items()
            },
            episode_done=True,
        )
