"""The `cdg-parlai report` command."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from parlai.core.opt import Opt
from parlai.core.params import ParlaiParser
from parlai.core.script import ParlaiScript
from parlai.utils import logging

from cdg_parlai import __version__
from cdg_parlai.compat.flags import given, honour_equals_form
from cdg_parlai.compat.model_task import adopt_first_task, other_split
from cdg_parlai.core.digests import file_digest
from cdg_parlai.core.errors import CdgError
from cdg_parlai.core.saving import WriteError, owning
from cdg_parlai.core.settings import check_range, flag
from cdg_parlai.evaluation.agreement import agreement
from cdg_parlai.evaluation.control import MEASURES, add_judge_flags, asked_measures
from cdg_parlai.evaluation.guards import Parroting
from cdg_parlai.evaluation.language import LanguageModel
from cdg_parlai.evaluation.measure import Measure
from cdg_parlai.evaluation.outcomes import Outcomes
from cdg_parlai.evaluation.references import Overlap, Verdicts
from cdg_parlai.evaluation.replies import Question, Reply
from cdg_parlai.reporting import page, rows, systems
from cdg_parlai.reporting.columns import Column
from cdg_parlai.reporting.exam import Exam
from cdg_parlai.reporting.models import Source
from cdg_parlai.reporting.pictures import mapped_combinations, pictures
from cdg_parlai.reporting.prompted import open_source
from cdg_parlai.reporting.publishing import FILES, publish
from cdg_parlai.reporting.summary import Scored, comparisons, score
from cdg_parlai.reporting.turns import Turn, scored_turns

_METRICS = ("control", *MEASURES, "language", "cost")


class Report(ParlaiScript):
    """Score models, or files of replies, beside the gold replies and a constant one."""

    @classmethod
    def setup_args(cls) -> ParlaiParser:
        parser = ParlaiParser(description=cls.__doc__)
        add = parser.add_argument_group("Report").add_argument
        add(
            "--models",
            nargs="+",
            default=[],
            help="Each a trained model's file, an instruct model's hub name or folder, or an "
            'OpenAI-compatible address, with any flags of its own: "FILE --guidance 0".',
        )
        add("--replies", nargs="+", default=[], help="JSON Lines files of any system's replies.")
        add("--names", nargs="+", default=[], help="For the rows: the models', then the files'.")
        add("--against", help="The row that the others are tested against. By default the first.")
        add(
            "--columns",
            nargs="+",
            default=[],
            help='Of the table: bleu-1 "E-ACC=grid/emotion_acc".',
        )
        add("--baselines", type="bool", default=True, help="Score the gold and a constant reply.")
        add("--cache", help="The folder for cached replies. By default OUT/cache.")
        add("--ratings", help="A JSON Lines file of rated replies, to correlate metrics with.")
        add("--out", default="report", help="The folder for the report and its table.")
        add("-ne", "--num-examples", type=int, default=-1, help="How many of the task's turns.")
        add("--grid-contexts", type=int, default=32, help="Contexts under every combination.")
        add("--constant-reply", help="The constant system's text. By default a common gold one.")
        add("--metrics", default="control,language", help=f"Any of {', '.join(_METRICS)}.")
        add(
            "--language-model",
            default="distilbert/distilgpt2",
            help="The causal model that scores fluency and the fit to the context.",
        )
        add("--no-cuda", action="store_true", help="Run every model on the CPU.")
        add_judge_flags(parser)
        parser.set_defaults(datatype="valid", batchsize=16, loglevel="warn")
        honour_equals_form(parser)
        return parser

    def run(self) -> dict[str, Any]:
        opt, folder = self.opt, Path(self.opt["out"])
        check_flags(opt)
        busy = f"another report is being written to {folder}; wait for it, or choose another --out"
        with owning(folder / "report.lock", *FILES, "turns.jsonl", if_busy=busy):
            return self._write(opt, folder)

    def _write(self, opt: Opt, folder: Path) -> dict[str, Any]:
        rated = rows.read_ratings(opt["ratings"]) if opt["ratings"] else []
        models = [open_source(opt, spec) for spec in opt["models"]]
        if trained := [model for model in models if model.training_data]:
            adopt_first_task(opt, trained[0].training_data)
            _check_splits(opt, trained)
        if not opt["task"] and (models or opt["replies"] or not rated):
            raise CdgError("name the task to score on, as in -t cdg_parlai:dailydialog_cg")
        measures = asked_measures(opt)
        found, turns = _systems(opt, models, measures, folder) if opt["task"] else ({}, [])
        found["agreement"] = _agreement(opt, rated, measures)
        report = publish(folder, found, turns, _columns(opt), opt["against"])
        print(f"{page.digest(report)}\nOpen {folder / 'report.html'}")
        if report["failed"]:
            reasons = "; ".join(f"{name}: {why}" for name, why in report["failed"].items())
            raise CdgError(f"{reasons}. The rest is scored, and the same command goes on from here")
        return report


def check_flags(opt: Opt) -> None:
    check_range("grid_contexts", opt["grid_contexts"], 0)
    check_range("batchsize", opt["batchsize"], 1)
    if unknown := _metrics(opt) - set(_METRICS):
        raise CdgError(f"--metrics {min(unknown)} is unknown; choose among {', '.join(_METRICS)}")
    if not opt["datatype"].startswith(("valid", "test")):
        raise CdgError(f"--datatype is {opt['datatype']}; it should be valid or test")
    specs, names = opt["models"] + opt["replies"], _names(opt)
    if len(names) != len(specs):
        raise CdgError(f"--names has {len(names)} names, for {len(specs)} --models and --replies")
    rows = [*names, systems.GOLD, systems.CONSTANT]
    if len(set(rows)) < len(rows):
        raise CdgError("--models, --replies and --names should name each system once")
    if opt["against"] not in (None, *rows):
        raise CdgError(f"--against {opt['against']} is no row; choose among {', '.join(rows)}")
    _columns(opt)
    if Path(opt["out"]).is_file():
        raise CdgError(f"--out {opt['out']} is a file; name a folder")


def _names(opt: Opt) -> list[str]:
    return opt["names"] or opt["models"] + opt["replies"]


def _columns(opt: Opt) -> list[Column]:
    parts = (each.rpartition("=") for each in opt["columns"])
    return [Column.parse(text, heading) for heading, _, text in parts]


def _check_splits(opt: Opt, models: Sequence[Source]) -> None:
    """A split that nobody asked for must not hold any model's training examples."""
    for model in models:
        for key, how in other_split(opt, model.training_data).items():
            if key not in given(opt):
                raise CdgError(
                    f"{model.spec} was {how}, so its scores could count training examples; report "
                    f"on it apart, or choose the split with -t and {flag(key)}"
                )


def _metrics(opt: Opt) -> set[str]:
    return {name.strip() for name in opt["metrics"].split(",")} - {""}


def _with_standard(opt: Opt, asked: list[Measure], questions: Sequence[Question]) -> list[Measure]:
    measures = [*asked, Verdicts(opt), Overlap(opt), Parroting(opt)]
    if any(each.expected_fact or each.expected_file for each in questions):
        measures.append(Outcomes(opt))
    if "language" in _metrics(opt):
        measures.append(LanguageModel(opt, [question.history for question in questions]))
    return measures


def _systems(
    opt: Opt, models: list[Source], asked: list[Measure], folder: Path
) -> tuple[dict[str, Any], list[Turn]]:
    if "," in opt["task"]:
        raise CdgError(f"a report takes one task, not {opt['task']}; name it with -t")
    exam = Exam.read(opt)
    if rows.is_filled_in(folder / "turns.jsonl"):
        logging.warning(f"{folder / 'turns.jsonl'} holds replies, and so is left as it is")
    else:
        rows.write_questions(folder / "turns.jsonl", exam.questions)
    names = _names(opt)
    files = [
        systems.System(name, rows.read_replies(file, exam), f"file:{file_digest(file)}")
        for name, file in zip(names[len(models) :], opt["replies"], strict=True)
    ]
    measures = _with_standard(opt, asked, exam.questions)
    # The baselines come first, so that a judge that does not fit fails before any generation.
    baselines = [systems.gold(exam), systems.constant(exam, opt["constant_reply"])]
    last = [Scored(system, exam, measures) for system in files + baselines * opt["baselines"]]
    scored, failed = [], {}
    for name, model in zip(names, models, strict=False):
        try:
            system = _run(name, model, opt, exam, Path(opt["cache"] or folder / "cache"))
        except CdgError as error:
            if isinstance(error, WriteError) or len(names) == 1:
                raise
            failed[name] = str(error)
        else:
            scored.append(Scored(system, exam, measures))
    scored += last
    found = {
        "data": exam.settings,
        "systems": [
            {
                "name": each.system.name,
                "is_baseline": each.system.is_baseline,
                "decoding": each.system.decoding,
                "notes": each.system.notes,
                **each.system.details,
                "slices": {part: each.summary(part) for part in each.slices},
                **pictures(each, exam),
            }
            for each in scored
        ],
        "comparisons": list(comparisons(scored)),
        "failed": failed,
    }
    return found, [turn for each in scored for turn in scored_turns(each)]


def _run(name: str, model: Source, opt: Opt, exam: Exam, cache: Path) -> systems.System:
    splits = other_split(opt, model.training_data).values()
    notes = [f"it was {how}; its scores may count training examples" for how in splits]
    backbone = model.speaker and model.speaker.settings.backbone
    if "language" in _metrics(opt) and backbone == opt["language_model"]:
        notes.append("its backbone also scores its fluency; choose another --language-model")
    for note in notes:
        logging.warning(f"{name}: {note}")
    return systems.System(
        name,
        model.replies(exam.questions, cache, opt["batchsize"]),
        f"model:{model.identity}",
        model.decoding,
        notes,
        model.prompt_map(mapped_combinations(exam)),
        {"spec": model.spec, **model.details(exam)},
        model.cost(exam.task) if "cost" in _metrics(opt) else {},
    )


def _agreement(
    opt: Opt, rated: list[tuple[Reply, rows.Ratings]], asked: list[Measure]
) -> dict[str, Any]:
    """For each kind of rating, every metric that all the replies so rated have."""
    replies = [reply for reply, _ in rated]
    measures = _with_standard(opt, asked, [reply.question for reply in replies])
    scores, signatures = score(replies, measures)
    found = {}
    for kind in dict.fromkeys(kind for _, ratings in rated for kind in ratings):
        pairs = [(r[kind], each) for (_, r), each in zip(rated, scores, strict=True) if kind in r]
        names = [n for n in signatures if "_macro_" not in n and all(n in s for _, s in pairs)]
        columns = {name: [each[name].value for _, each in pairs] for name in names}
        found[kind] = agreement([rating for rating, _ in pairs], columns)
        for name, entry in found[kind]["metrics"].items():
            entry["signature"] = (
                f"{name}|{signatures[name]}|ratings:{file_digest(opt['ratings'])}|version:{__version__}"
            )
    return found
