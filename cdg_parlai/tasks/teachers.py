"""The teachers that `-t cdg_parlai:NAME` finds."""

from parlai.core.opt import Opt
from parlai.core.params import ParlaiParser

from cdg_parlai.compat.flags import given
from cdg_parlai.errors import CdgError
from cdg_parlai.tasks import convai2, dailydialog, sample
from cdg_parlai.tasks.base import ExampleTeacher
from cdg_parlai.tasks.examples import Folds


class DailydialogCgTeacher(ExampleTeacher):
    @classmethod
    def add_cmdline_args(cls, parser: ParlaiParser, partial_opt: Opt | None = None) -> ParlaiParser:
        super().add_cmdline_args(parser, partial_opt)
        group = parser.add_argument_group("DailyDialog-CG")
        group.add_argument(
            "--cdg-split", default="paper", help=f"One of {', '.join(dailydialog.SPLITS)}."
        )
        group.add_argument(
            "--cdg-holdout",
            default="emotion=happiness,act=question",
            help="The combination that --cdg-split holdout tests on.",
        )
        return parser

    def load_folds(self) -> Folds:
        split = self.opt["cdg_split"]
        if split not in dailydialog.SPLITS:
            raise CdgError(
                f"--cdg-split {split} is unknown; {self.id} has {', '.join(dailydialog.SPLITS)}"
            )
        if "cdg_holdout" in given(self.opt) and split != "holdout":
            raise CdgError("--cdg-holdout needs --cdg-split holdout")
        return dailydialog.load(self.opt["datapath"], split, self.opt["cdg_holdout"])


class Convai2CgTeacher(ExampleTeacher):
    def load_folds(self) -> Folds:
        return convai2.load(self.opt["datapath"])


class SampleTeacher(ExampleTeacher):
    def load_folds(self) -> Folds:
        return sample.load()


DefaultTeacher = SampleTeacher
