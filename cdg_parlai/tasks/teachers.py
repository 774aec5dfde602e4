"""The teachers that `-t cdg_parlai:NAME` finds."""

from abc import abstractmethod
from collections.abc import Hashable, Iterable
from importlib import import_module
from random import Random

from parlai.core.opt import Opt
from parlai.core.params import ParlaiParser

from cdg_parlai.compat.flags import given
from cdg_parlai.core.errors import CdgError
from cdg_parlai.methods.grounded import EMBEDDING_MODEL
from cdg_parlai.tasks import (
    cmu_dog,
    convai2,
    dailydialog,
    goemotions,
    negatives,
    notes,
    persona_facts,
    sample,
    synthetic_persona_chat,
    written_personas,
)
from cdg_parlai.tasks.base import AttributeTeacher, GroundedTeacher, add_split_flag
from cdg_parlai.tasks.examples import Example, Folds, order_in_groups, shuffled
from cdg_parlai.tasks.fallback_replies import add_templates_flag, read_templates
from cdg_parlai.tasks.own.teacher import FromFileTeacher as FromFileTeacher


class _WithWrittenReplies(AttributeTeacher):
    """A corpus whose training fold model-written replies can join or replace."""

    @classmethod
    def add_cmdline_args(cls, parser: ParlaiParser, partial_opt: Opt | None = None) -> ParlaiParser:
        super().add_cmdline_args(parser, partial_opt)
        parser.add_argument_group("Model-written replies").add_argument(
            "--cdg-written-replies",
            default="none",
            choices=("none", "also", "only"),
            help="Whether to train on the bundled model-written replies.",
        )
        return parser

    @abstractmethod
    def folds(self) -> Folds: ...

    @abstractmethod
    def written(self, folds: Folds) -> Iterable[Example]: ...

    @abstractmethod
    def common_part(self, example: Example) -> Hashable:
        """What several written replies share, so that a batch of them reads it once."""

    def load(self, fold: str) -> Iterable[Example]:
        folds, use = self.folds(), self.opt.get("cdg_written_replies", "none")
        if fold != "train" or use == "none":
            return folds[fold]
        return [*(folds[fold] if use == "also" else ()), *self.written(folds)]

    def is_grouped(self) -> bool:
        return self.opt.get("cdg_written_replies") == "only"

    def order_epoch(self, random: Random) -> list[int]:
        if not self.is_grouped():
            return super().order_epoch(random)
        return order_in_groups(list(map(self.common_part, self.examples)), random)


class DailydialogCgTeacher(_WithWrittenReplies):
    @classmethod
    def add_cmdline_args(cls, parser: ParlaiParser, partial_opt: Opt | None = None) -> ParlaiParser:
        super().add_cmdline_args(parser, partial_opt)
        group = parser.add_argument_group("DailyDialog-CG")
        add_split_flag(parser, group, dailydialog.SPLITS)
        group.add_argument(
            "--cdg-holdout",
            default="emotion=happiness,act=question",
            help="The combination that --cdg-split holdout tests on.",
        )
        return parser

    def folds(self) -> Folds:
        split = self.split(dailydialog.SPLITS)
        if "cdg_holdout" in given(self.opt) and split != "holdout":
            raise CdgError("--cdg-holdout needs --cdg-split holdout")
        return dailydialog.load(self.opt["datapath"], split, self.opt["cdg_holdout"])

    def written(self, folds: Folds) -> Iterable[Example]:
        return dailydialog.written(self.opt["datapath"], folds)

    def common_part(self, example: Example) -> Hashable:
        return example.history


class Convai2CgTeacher(_WithWrittenReplies):
    @classmethod
    def add_cmdline_args(cls, parser: ParlaiParser, partial_opt: Opt | None = None) -> ParlaiParser:
        super().add_cmdline_args(parser, partial_opt)
        group = parser.add_argument_group("ConvAI2-CG")
        add_split_flag(parser, group, convai2.SPLITS)
        return parser

    def folds(self) -> Folds:
        return convai2.load(self.opt["datapath"], self.split(convai2.SPLITS))

    def written(self, folds: Folds) -> Iterable[Example]:
        # A split may hold out the personas of one size.
        sizes = {len(example.attributes["persona"]) for example in folds["train"]}
        held = {len(example.attributes["persona"]) for example in folds["test"]} - sizes
        return (each for each in _written_chats() if len(each.attributes["persona"]) not in held)

    def common_part(self, example: Example) -> Hashable:
        return example.combination


class SyntheticPersonaChatTeacher(_WithWrittenReplies):
    def folds(self) -> Folds:
        return synthetic_persona_chat.load(self.opt["datapath"])

    def written(self, folds: Folds) -> Iterable[Example]:
        return _written_chats()

    def common_part(self, example: Example) -> Hashable:
        return example.combination

    def is_grouped(self) -> bool:
        return True


def _written_chats() -> list[Example]:
    return [*written_personas.load(), *persona_facts.load()]


class GoemotionsTeacher(AttributeTeacher):
    def load(self, fold: str) -> Iterable[Example]:
        return goemotions.load(self.opt["datapath"], fold)


class CmuDogUnanswerableTeacher(GroundedTeacher):
    @classmethod
    def add_cmdline_args(cls, parser: ParlaiParser, partial_opt: Opt | None = None) -> ParlaiParser:
        super().add_cmdline_args(parser, partial_opt)
        group = parser.add_argument_group("CMU DoG with unanswerable turns")
        add_split_flag(parser, group, cmu_dog.SPLITS)
        group.add_argument(
            "--cdg-negatives",
            default="realistic",
            choices=negatives.KINDS,
            help="How turns are made unanswerable.",
        )
        add_templates_flag(group)
        return parser

    def load(self, fold: str) -> Iterable[Example]:
        templates = read_templates(self.opt["cdg_fallback_templates"])
        turns = cmu_dog.load(self.opt["datapath"], self.split(cmu_dog.SPLITS))[fold]
        kind = self.choice("cdg_negatives", negatives.KINDS)
        return negatives.with_negatives(turns, kind, templates, Random(fold))


class NotesTeacher(GroundedTeacher):
    @classmethod
    def add_cmdline_args(cls, parser: ParlaiParser, partial_opt: Opt | None = None) -> ParlaiParser:
        super().add_cmdline_args(parser, partial_opt)
        add_templates_flag(parser.add_argument_group("Model-written notes"))
        return parser

    def load(self, fold: str) -> Iterable[Example]:
        return notes.load(fold, read_templates(self.opt["cdg_fallback_templates"]))


class HelpDesksTeacher(GroundedTeacher):
    @classmethod
    def add_cmdline_args(cls, parser: ParlaiParser, partial_opt: Opt | None = None) -> ParlaiParser:
        super().add_cmdline_args(parser, partial_opt)
        parser.add_argument_group("Model-written help centres").add_argument(
            "--cdg-embedding-model",
            default=EMBEDDING_MODEL,
            help="The model that searches for each question's passages, or none.",
        )
        return parser

    def load(self, fold: str) -> Iterable[Example]:
        # Imported only now, since its libraries would slow every other task's start.
        desks = import_module("cdg_parlai.tasks.help_desks")
        return desks.load(fold, self.opt["cdg_embedding_model"])

    def arrange(self, examples: Iterable[Example]) -> list[Example]:
        return shuffled(examples)

    def order_epoch(self, random: Random) -> list[int]:
        """Mixed, since a reader gains nothing from turns on one passage."""
        return random.sample(range(len(self.examples)), len(self.examples))


class SampleTeacher(AttributeTeacher):
    def load(self, fold: str) -> Iterable[Example]:
        return sample.load()[fold]


DefaultTeacher = SampleTeacher
