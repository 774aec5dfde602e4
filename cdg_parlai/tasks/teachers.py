"""The teachers that `-t cdg_parlai:NAME` finds."""

from collections.abc import Iterable
from importlib import import_module
from random import Random

from parlai.core.opt import Opt
from parlai.core.params import ParlaiParser

from cdg_parlai.compat.flags import given
from cdg_parlai.core.errors import CdgError
from cdg_parlai.methods.grounded import EMBEDDING_MODEL
from cdg_parlai.tasks import cmu_dog, convai2, dailydialog, goemotions, negatives, notes, sample
from cdg_parlai.tasks.base import AttributeTeacher, GroundedTeacher, add_split_flag
from cdg_parlai.tasks.examples import Example, shuffled
from cdg_parlai.tasks.fallback_replies import add_templates_flag, read_templates
from cdg_parlai.tasks.own.teacher import FromFileTeacher as FromFileTeacher


class DailydialogCgTeacher(AttributeTeacher):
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
        group.add_argument(
            "--cdg-written-replies",
            type="bool",
            default=False,
            help="Also train on model-written replies, in the combinations that training has.",
        )
        return parser

    def load(self, fold: str) -> Iterable[Example]:
        split = self.split(dailydialog.SPLITS)
        if "cdg_holdout" in given(self.opt) and split != "holdout":
            raise CdgError("--cdg-holdout needs --cdg-split holdout")
        opt, with_written = self.opt, fold == "train" and bool(self.opt.get("cdg_written_replies"))
        return dailydialog.load(opt["datapath"], split, opt["cdg_holdout"], with_written)[fold]


class Convai2CgTeacher(AttributeTeacher):
    @classmethod
    def add_cmdline_args(cls, parser: ParlaiParser, partial_opt: Opt | None = None) -> ParlaiParser:
        super().add_cmdline_args(parser, partial_opt)
        group = parser.add_argument_group("ConvAI2-CG")
        add_split_flag(parser, group, convai2.SPLITS)
        return parser

    def load(self, fold: str) -> Iterable[Example]:
        return convai2.load(self.opt["datapath"], self.split(convai2.SPLITS))[fold]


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
