"""`cdg-parlai calibrate`: set a fallback model's threshold on validation data."""

import shutil
from pathlib import Path
from typing import Any

from parlai.core.agents import create_agent
from parlai.core.opt import Opt
from parlai.core.params import ParlaiParser
from parlai.core.script import ParlaiScript
from tqdm import tqdm

from cdg_parlai.compat.models import check_model_file
from cdg_parlai.compat.survey import whole_turns
from cdg_parlai.core.digests import file_digest
from cdg_parlai.core.errors import CdgError
from cdg_parlai.core.exchange import Replier
from cdg_parlai.core.model_files import owning_model, read_defaults, write_companions
from cdg_parlai.core.saving import replacing
from cdg_parlai.core.settings import check_range
from cdg_parlai.evaluation.answerability import Verdict
from cdg_parlai.evaluation.replies import Question
from cdg_parlai.evaluation.thresholds import choose, operating_points
from cdg_parlai.methods.fallback_method import VerdictMethod


class Calibrate(ParlaiScript):
    """Choose --answerable-threshold on validation data, and save it with the model."""

    @classmethod
    def setup_args(cls) -> ParlaiParser:
        parser = ParlaiParser(add_model_args=True, description=cls.__doc__)
        parser.add_argument(
            "--max-refused",
            type=float,
            default=1.0,
            help="Refuse at most this share of answerable turns, such as 0.05.",
        )
        parser.add_argument(
            "--max-answered",
            type=float,
            default=1.0,
            help="Answer at most this share of unanswerable turns.",
        )
        parser.add_argument(
            "-ne", "--num-examples", type=int, default=1000, help="How many to use; -1 for all."
        )
        parser.add_argument(
            "--save-to", help="Save a calibrated copy, and leave the model as it is."
        )
        parser.set_defaults(datatype="valid", batchsize=16)
        return parser

    def run(self) -> float:
        opt = self.opt
        _check(opt)
        path = opt["save_to"] or opt["model_file"]
        with owning_model(path):
            weights = file_digest(opt["model_file"])
            _check_target(path, weights)
            replier = getattr(create_agent(opt), "replier", None)
            if not (replier and isinstance(settings := replier.settings, VerdictMethod)):
                raise CdgError(f"{opt['model_file']} is not a cdg_parlai:fallback model")
            if settings.control_decoding != "bottleneck":
                raise CdgError("this model ignores a threshold; add --control-decoding bottleneck")
            verdicts = _verdicts(opt, replier, settings.silent())
            point = choose(operating_points(verdicts), opt["max_refused"], opt["max_answered"])
            if point is None:
                raise CdgError(
                    "no threshold meets these limits; raise --max-refused or --max-answered"
                )
            calibration = settings.changed(answerable_threshold=point.threshold).calibration()
            _save(opt["model_file"], weights, path, calibration)
        print(
            f"On {len(verdicts)} validation turns, --answerable-threshold {point.threshold:.4f} "
            f"refuses {point.refused:.1%} of the answerable ones and answers {point.answered:.1%} "
            f"of the unanswerable ones. Saved with {path}."
        )
        return point.threshold


def _check(opt: Opt) -> None:
    check_range("max_refused", opt["max_refused"], 0, 1)
    check_range("max_answered", opt["max_answered"], 0, 1)
    if not opt["model_file"]:
        raise CdgError("name the model to calibrate with --model-file")
    if not opt["datatype"].startswith("valid"):
        raise CdgError(f"--datatype is {opt['datatype']}; a threshold is chosen on valid")
    check_model_file(opt["model_file"], opt["datapath"])
    zoo = Path(opt["datapath"], "models", "cdg_parlai").resolve()
    if Path(opt["save_to"] or opt["model_file"]).resolve().is_relative_to(zoo):
        raise CdgError("the zoo's copies are restored on every use; pass --save-to FILE")


def _check_target(path: str, weights: str) -> None:
    """Only an earlier copy of the same weights may be replaced."""
    is_taken = Path(path).exists() or Path(f"{path}.checkpoint").exists()
    if is_taken and not (Path(path).is_file() and file_digest(path) == weights):
        raise CdgError(f"--save-to {path} is taken, and not by this model; name a new file")


def _save(model: str, weights: str, path: str, calibration: dict[str, Any]) -> None:
    """The weights are copied as they are stored, and never as they were loaded."""
    if file_digest(model) != weights:
        raise CdgError(f"{model} changed while it was judged; calibrate it when its training ends")
    write_companions(path, read_defaults(model) | calibration)
    if not Path(path).exists():
        with replacing(path) as copy, Path(model).open("rb") as original:
            shutil.copyfileobj(original, copy)


def _verdicts(opt: Opt, replier: Replier, settings: VerdictMethod) -> list[Verdict]:
    messages = list(whole_turns(opt))
    messages = messages[: opt["num_examples"]] if opt["num_examples"] > 0 else messages
    gold = [message.get("answerable") for message in messages]
    if set(gold) != {True, False}:
        raise CdgError(f'every turn of {opt["task"]} needs "answerable", some true and some false')
    requests, size = [Question.of(each, None).request() for each in messages], opt["batchsize"]
    probabilities = [
        reply.answerable_prob or 0.0
        for start in tqdm(range(0, len(requests), size), desc="judging", unit="batch")
        for reply in replier.reply(requests[start : start + size], settings)
    ]
    return list(zip(gold, probabilities, strict=True))
