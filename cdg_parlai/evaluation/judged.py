"""Scores from our own judges: a classifier's accuracy, and MAE."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any, ClassVar

from parlai.core.build_data import modelzoo_path
from parlai.core.opt import Opt

from cdg_parlai.compat.models import check_model_file
from cdg_parlai.compat.presets import preset_files
from cdg_parlai.core.attributes import Attributes
from cdg_parlai.core.digests import file_digest
from cdg_parlai.core.errors import CdgError
from cdg_parlai.core.settings import flag
from cdg_parlai.engine.checkpoint import Checkpoint
from cdg_parlai.evaluation.measure import Measure, Score
from cdg_parlai.evaluation.replies import Question, Reply
from cdg_parlai.methods.catalogue import load_model, method_named, open_model
from cdg_parlai.methods.judge import ENCODER_TOKENS


class _Judged(Measure):
    KEY: ClassVar[str]  # of the flag that names the judge
    METHOD: ClassVar[str]

    @cached_property
    def _file(self) -> str | None:
        """None for a preset, which has no weights."""
        if (name := self.opt[self.KEY]) in preset_files():
            return None
        check_model_file(name, self.opt["datapath"])
        return modelzoo_path(self.opt["datapath"], name)

    @cached_property
    def judge(self) -> Any:
        name, file = self.opt[self.KEY], self._file
        preset = {} if file else Opt.load_init(name)
        kind = Checkpoint.peek(file).agent if file else preset.get("model", "").partition(":")[2]
        if kind != self.METHOD:
            raise CdgError(f"{flag(self.KEY)} {name} should be a cdg_parlai:{self.METHOD} model")
        # In bf16 a score would depend on its batch and on the hardware.
        given = {
            "dtype": "fp32",
            "label_truncate": ENCODER_TOKENS,
            "no_cuda": bool(self.opt.get("no_cuda")),
        }
        if file:
            return load_model(*open_model(file, **given), file)
        return load_model(method_named(kind).of(preset | given))

    @cached_property
    def signature(self) -> str:
        return f"{self.METHOD}:{file_digest(self._file) if self._file else self.opt[self.KEY]}"

    def known(self, attributes: Attributes) -> Attributes:
        try:
            return attributes and self.judge.schema.resolve(attributes)
        except CdgError as error:
            raise CdgError(f"{flag(self.KEY)} {self.opt[self.KEY]}: {error}") from error


class Accuracy(_Judged):
    KEY, METHOD = "judge_model", "classifier"
    KINDS = ("acc", "macro_acc")

    def names(self, question: Question) -> list[str]:
        names = self.known({**question.discrete})
        return [f"{name}_{kind}" for name in names for kind in self.KINDS]

    def compute(self, replies: Sequence[Reply]) -> list[list[Score]]:
        judged = self.judge.assess([(reply.text, {}) for reply in replies])
        return [
            [
                Score(float(fields["predicted"][name] == value), group, fields["predicted"][name])
                for name, value in self.known({**reply.question.discrete}).items()
                for group in ("", str(value))
            ]
            for reply, fields in zip(replies, judged, strict=True)
        ]


class OutsideAccuracy(Accuracy):
    """A second opinion, from a judge that has never seen the task, and knows only a part of it."""

    KEY, KINDS = "outside_judge_model", ("outside_acc", "outside_macro_acc")

    def known(self, attributes: Attributes) -> Attributes:
        values = self._values if attributes else {}
        return {name: each for name, each in attributes.items() if each in (values.get(name) or ())}

    @cached_property
    def _values(self) -> dict[str, Any]:
        """From its file, so that its backbone is not fetched for a task that it cannot judge."""
        schema = Checkpoint.peek(self._file).attributes if self._file else self.judge.schema.values
        return dict(schema)


class MaeScore(_Judged):
    KEY, METHOD = "mae_model", "mae"

    def names(self, question: Question) -> list[str]:
        return [f"{name}_mae" for name in self.known(question.attributes)]

    def compute(self, replies: Sequence[Reply]) -> list[list[Score]]:
        judged = self.judge.assess([(reply.text, reply.question.attributes) for reply in replies])
        return [list(map(Score, fields["scores"].values())) for fields in judged]
