"""The `from_file` teacher."""

from collections.abc import Iterable, Sequence
from importlib import import_module
from random import Random
from typing import Any

from parlai.core.message import Message
from parlai.core.opt import Opt
from parlai.core.params import ParlaiParser

from cdg_parlai.core.errors import CdgError
from cdg_parlai.core.settings import flag
from cdg_parlai.tasks.base import AttributeTeacher, ExampleTeacher, GroundedTeacher, add_split_flag
from cdg_parlai.tasks.examples import Example
from cdg_parlai.tasks.fallback_replies import add_templates_flag
from cdg_parlai.tasks.own.columns import USUAL_NAMES

_SPLITS = ("conversation", "none")


class FromFileTeacher(AttributeTeacher, GroundedTeacher):
    """Is a grounded teacher if the file has passages or verdicts, and else one of attributes."""

    SHOWN_FIELDS = f"{AttributeTeacher.SHOWN_FIELDS},{GroundedTeacher.SHOWN_FIELDS}"

    @classmethod
    def add_cmdline_args(cls, parser: ParlaiParser, partial_opt: Opt | None = None) -> ParlaiParser:
        super().add_cmdline_args(parser, partial_opt)
        group = parser.add_argument_group("Your own file")
        add = group.add_argument
        add("--cdg-file", help="A CSV, TSV, XLSX, JSON or JSON Lines file.")
        for role, usual in USUAL_NAMES.items():
            add(
                flag(f"cdg_{role}_column"), help=f"Its header, if that is not {' or '.join(usual)}."
            )
        add(
            "--cdg-attribute-columns", help="The attributes, joined by commas. By default the rest."
        )
        add("--cdg-valid-file", help="Validate on this file, and not on a tenth of --cdg-file.")
        add("--cdg-test-file", help="Test on this file, and not on a tenth of --cdg-file.")
        add("--cdg-holdout", help='Test on these combinations, as in "tone=warm,act=ask;tone=dry".')
        add_split_flag(parser, group, _SPLITS)
        add("--cdg-split-seed", type=int, default=0, help="Seeds the split by conversation.")
        add("--cdg-documents", help="A folder in which to find each answer's passage.")
        add(
            "--cdg-answers-as-passages",
            type="bool",
            default=False,
            help="In a file with no passages, each answer is one. The fallback agents turn it on.",
        )
        add("--cdg-negatives", default="auto", help="none adds no unanswerable turns.")
        add_templates_flag(group)
        return parser

    def load(self, fold: str) -> Iterable[Example]:
        self.split(_SPLITS)
        self.choice("cdg_negatives", ("auto", "none"))
        # Imported only now, since its libraries would slow every other task's start.
        examples = import_module("cdg_parlai.tasks.own.loading").load(self.opt)[fold]
        if not examples:
            raise CdgError(
                f"{self.opt['cdg_file']} has too few conversations to leave any for {fold}; "
                "add rows, or pass --cdg-split none to use them all"
            )
        return examples

    def arrange(self, examples: Iterable[Example]) -> list[Example]:
        mixed = AttributeTeacher.arrange(self, examples)
        is_grounded = mixed and mixed[0].answerable is not None
        return GroundedTeacher.arrange(self, mixed) if is_grounded else mixed

    def order_epoch(self, random: Random) -> list[int]:
        kind = AttributeTeacher if self.examples[0].answerable is None else GroundedTeacher
        return kind.order_epoch(self, random)

    def fields(self, example: Example) -> dict[str, Any]:
        fields = AttributeTeacher.fields(self, example) | GroundedTeacher.fields(self, example)
        return {name: value for name, value in fields.items() if value not in (None, {})}

    def custom_evaluation(self, turn: Message, labels: Sequence[str], reply: Message) -> None:
        kind = GroundedTeacher if "answerable" in turn else ExampleTeacher
        kind.custom_evaluation(self, turn, labels, reply)
