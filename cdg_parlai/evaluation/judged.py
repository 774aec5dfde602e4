"""Scores from our own judges: a classifier's accuracy, and MAE."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar

from parlai.core.agents import create_agent
from parlai.core.opt import Opt
from parlai.core.params import ParlaiParser

from cdg_parlai.agents.saved import check_model_file
from cdg_parlai.attributes import Attributes
from cdg_parlai.compat.flags import flag
from cdg_parlai.compat.opt_files import never_unpickling
from cdg_parlai.compat.presets import preset_files
from cdg_parlai.core.digests import file_digest
from cdg_parlai.errors import CdgError
from cdg_parlai.evaluation.measure import Measure, Score
from cdg_parlai.evaluation.replies import Question, Reply


@never_unpickling()
def load_agent(opt: Opt, arguments: Sequence[str]) -> Any:
    """An agent from its own command line, with the datapath and the device of `opt`."""
    common = ["--datapath", opt["datapath"], "--datatype", "test", "--loglevel", opt["loglevel"]]
    common += ["--no-cuda"] if opt.get("no_cuda") else []
    parsed = ParlaiParser(add_model_args=True).parse_args([*arguments, *common])
    if parsed["model_file"] and not Path(parsed["model_file"]).is_file():
        raise CdgError(f"{parsed['model_file']} does not exist; name a trained model's file")
    return create_agent(parsed)


class _Judged(Measure):
    KEY: ClassVar[str]  # of the flag that names the judge
    AGENT: ClassVar[str]

    @cached_property
    def agent(self) -> Any:
        name = self.opt[self.KEY]
        source = ["-o" if name in preset_files() else "-mf", name]
        if name not in preset_files():
            check_model_file(name, self.opt["datapath"])
        # In bf16 a score would depend on its batch and on the hardware.
        agent = load_agent(self.opt, [*source, "--dtype", "fp32", "--label-truncate", "512"])
        if agent.getID() != self.AGENT:
            raise CdgError(f"{flag(self.KEY)} {name} should be a cdg_parlai:{self.AGENT} model")
        return agent

    @cached_property
    def signature(self) -> str:
        file = self.agent.opt["model_file"]
        return f"{self.AGENT}:{file_digest(file) if file else self.opt[self.KEY]}"

    def known(self, attributes: Attributes) -> Attributes:
        try:
            return attributes and self.agent.resolve(attributes)
        except CdgError as error:
            raise CdgError(f"{flag(self.KEY)} {self.opt[self.KEY]}: {error}") from error


class Accuracy(_Judged):
    KEY, AGENT = "judge_model", "classifier"

    def names(self, question: Question) -> list[str]:
        names = self.known({**question.discrete})
        return [f"{name}_{kind}" for name in names for kind in ("acc", "macro_acc")]

    def compute(self, replies: Sequence[Reply]) -> list[list[Score]]:
        judged = self.agent.assess([(reply.text, {}) for reply in replies])
        return [
            [
                Score(float(fields["predicted"][name] == value), group, fields["predicted"][name])
                for name, value in self.known({**reply.question.discrete}).items()
                for group in ("", str(value))
            ]
            for reply, fields in zip(replies, judged, strict=True)
        ]


class MaeScore(_Judged):
    KEY, AGENT = "mae_model", "mae"

    def names(self, question: Question) -> list[str]:
        return [f"{name}_mae" for name in self.known(question.attributes)]

    def compute(self, replies: Sequence[Reply]) -> list[list[Score]]:
        judged = self.agent.assess([(reply.text, reply.question.attributes) for reply in replies])
        return [list(map(Score, fields["scores"].values())) for fields in judged]
