"""An experiment as commands. Each is parsed here, so that a bad flag fails before anything trains.

A model's folder is named by all its settings, defaults included, and a result's by its command.
Both names also cover the contents of the files that the command reads, and one's own agent's code.
"""

import re
import shlex
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from parlai.core.loader import load_agent_module
from parlai.core.opt import Opt
from parlai.core.params import ParlaiParser, get_model_name
from parlai.scripts import train_model

from cdg_parlai import __version__
from cdg_parlai.compat.flags import given, refusing
from cdg_parlai.compat.presets import preset_files
from cdg_parlai.core.digests import digest, path_digest
from cdg_parlai.core.errors import CdgError
from cdg_parlai.core.model_files import shipped
from cdg_parlai.core.settings import flag
from cdg_parlai.evaluation.control import MEASURES
from cdg_parlai.experiments.file import Experiment, Row
from cdg_parlai.experiments.nodes import Flags
from cdg_parlai.experiments.steps import Step
from cdg_parlai.reporting import prompted
from cdg_parlai.reporting.command import Report, check_flags
from cdg_parlai.reporting.models import agent_code

_LOCAL = ("datapath", "download_path", "parlai_home", "starttime", "override", "init_opt")
_MUST_EXIST = re.compile(r"(cdg_.*|knowledge|model)_file|cdg_documents|ratings")
_READ = re.compile(r".*_(file|filename|model|documents|templates|datapath)|.*backbone|ratings")
_OURS = ("seed", "model_file", "out", "models", "replies", "names", "against", "columns")

# A seed, any training, the report's flags, and what the replies depend on.
_System = tuple[int | None, list[Step], list[str], object]


@dataclass(frozen=True)
class Run:
    """One seed of a row on a task. Its last step writes a report."""

    row: Row
    seed: int | None
    steps: Sequence[Step]


@dataclass(frozen=True)
class TaskPlan:
    baselines: Step | None  # none when the rows are judges, which are scored on ratings
    runs: list[Run]


@dataclass(frozen=True)
class Planner:
    """more_training and more_reporting: from the command line."""

    experiment: Experiment
    folder: Path
    more_training: Flags
    more_reporting: Flags

    def plan(self, task: Flags, chosen: Collection[str]) -> TaskPlan:
        """chosen: the rows to run. The rest are planned too, as their results join the table."""
        pieces = [task, self.experiment.report, self.more_reporting]
        with _blaming(pieces):
            opt = _parsed(Report.setup_args(), pieces)
            check_flags(opt)
            read = _contents(opt)
            if not opt["task"]:
                raise CdgError("name the task, as in -t cdg_parlai:dailydialog_cg")
            if "," in opt["task"] and not opt["ratings"]:
                raise CdgError("a report takes one task; give each a line of its own")
        is_rated = bool(opt["ratings"])
        scoring = _words(pieces[is_rated:])
        runs = []
        for row in self.experiment.rows:
            is_spared = bool(chosen) and row.name not in chosen
            systems = self._systems_if_possible if is_spared else self._systems
            for seed, training, flags, content in systems(row, task, is_rated):
                report = self._report("scoring", [*scoring, *flags], [read, content])
                runs.append(Run(row, seed, [*training, report]))
        baselines = self._report("scoring the baselines", scoring, read)
        return TaskPlan(None if is_rated else baselines, runs)

    def _systems_if_possible(self, row: Row, task: Flags, is_rated: bool) -> list[_System]:
        """Empty if the row's agent refuses --train-flags. A mistake in the file is still raised."""
        try:
            return list(self._systems(row, task, is_rated))
        except CdgError:
            as_written = replace(self, more_training=Flags.of("", self.more_training.place))
            list(as_written._systems(row, task, is_rated))
            return []

    def _systems(self, row: Row, task: Flags, is_rated: bool) -> Iterator[_System]:
        if row.kind == "metric":
            yield None, [], *self._metric(row, is_rated)
            return
        if row.kind == "replies":
            with _blaming([row.source]):
                content: object = _contents({"cdg_replies_file": row.source.words[0]}, "replies")
            yield None, [], ["--replies", *row.source.words, "--baselines", "false"], content
            return
        trained = self._training(row, task) if row.kind == "train" else None
        agent, trainings = trained or ("", {})
        with _blaming([row.flags, row.source]):
            content, takes_a_seed = _replying(row, agent, is_rated)
        for seed in row.seeds:
            steps = [trainings[seed]] if trained else []
            model = str(steps[0].folder / "model") if trained else row.source.words[0]
            seeding = ["--seed", str(seed)] if takes_a_seed and seed is not None else []
            spec = shlex.join([model, *row.flags.words, *seeding])
            flags = ["--metrics", "mae", "--mae-model", model] if is_rated else ["--models", spec]
            yield seed, steps, [*flags, "--baselines", "false"], content

    def _metric(self, row: Row, is_rated: bool) -> tuple[list[str], object]:
        """The report's flags for a judge that needs no training, and what its scores depend on."""
        with _blaming([row.source, row.flags]):
            if not is_rated:
                raise CdgError("a metric is scored against people; add --ratings FILE to report")
            if (name := row.source.words[0]) not in MEASURES:
                raise CdgError(f"the metric {name} is unknown; choose among {', '.join(MEASURES)}")
            content = _contents(given(_parsed(Report.setup_args(), [row.flags])))
        return ["--metrics", name, *row.flags.words, "--baselines", "false"], content

    def _training(self, row: Row, task: Flags) -> tuple[str, dict[int | None, Step]]:
        """The agent's name, and each seed's step."""
        pieces = [task, self.experiment.train, row.source, self.more_training]
        with _blaming([row.source, *pieces]):
            opt = _parsed(train_model.setup_args(), pieces)
            if not opt["model"]:
                raise CdgError("name the agent to train, as in -m cdg_parlai:dcg")
            content = [_contents(given(opt)), _agent(opt)[0]]  # a default judge shapes no weight
        settings = {name: value for name, value in opt.items() if name not in _LOCAL}
        steps = {}
        for seed in row.seeds:
            folder = self.folder / "models" / _hash([settings | {"seed": seed}, content])
            own = ["--seed", str(seed), "--model-file", str(folder / "model")]
            steps[seed] = Step("training", ["parlai", "train_model", *_words(pieces), *own], folder)
        return opt["model"], steps

    def _report(self, purpose: str, flags: Sequence[str], content: object) -> Step:
        folder = self.folder / "results" / _hash([flags, content])
        places = ["--cache", str(self.folder / "cache"), "--out", str(folder)]
        return Step(purpose, ["cdg-parlai", "report", *flags, *places], folder)


def _replying(row: Row, agent: str, is_rated: bool) -> tuple[object, bool]:
    """What a row's model reads when it replies, and whether it takes --seed."""
    name = row.source.words[0]
    if is_rated and not agent:
        return (name in preset_files() or _contents({"model_file": name}, "model")), False
    if not agent and prompted.is_prompted(name):
        settings, prompt = prompted.read_flags(name, row.flags.words)
        return [prompt.template, _contents(vars(settings))], True
    named = ["--model", agent] if agent else ["--model-file", name]
    if not agent and not name.startswith("zoo:"):
        _contents({"model_file": name}, "model")
    parser = refusing(ParlaiParser(add_model_args=True))
    opt = parser.parse_args([*named, *row.flags.words, "--loglevel", "warn"])
    code, is_ours = _agent(opt)
    return [_contents(opt), code], is_ours


def _agent(opt: Opt) -> tuple[list[str], bool]:
    """The hashes of its code, and whether it is built on ours. Its settings are checked."""
    agent = load_agent_module(get_model_name(opt))
    if method := getattr(agent, "METHOD", None):
        method.of(opt)
    return agent_code(agent), bool(method)


def _parsed(parser: ParlaiParser, pieces: Sequence[Flags]) -> Opt:
    opt = refusing(parser).parse_args([*_words(pieces), "--loglevel", "warn"])
    for name in _OURS:
        if name in given(opt) or (name in ("models", "replies") and opt.get(name)):
            raise CdgError(f"leave out {flag(name)}, which the experiment sets from its own keys")
    return opt


@contextmanager
def _blaming(pieces: Sequence[Flags]) -> Iterator[None]:
    """Names the place whose words an error repeats most, or else the first."""
    try:
        yield
    except (CdgError, ImportError, AttributeError, OSError, RuntimeError) as error:
        said = set(re.findall(r"[\w-]+", problem := str(error)))
        worst = max(pieces, key=lambda p: len(said & set(re.findall(r"[\w-]+", " ".join(p.words)))))
        if isinstance(error, ImportError | AttributeError):
            problem += "; check the name, and that any module of your own is on PYTHONPATH"
        raise CdgError(f"{worst.place}: {problem}") from error


def _words(pieces: Sequence[Flags]) -> list[str]:
    return [word for piece in pieces for word in piece.words]


def _contents(settings: Mapping[str, Any], called: str = "") -> dict[str, list[str | None]]:
    """Of the files and folders that settings name. called: the key that the user wrote."""
    found = {}
    for key, name in settings.items():
        if _READ.fullmatch(key) and name and isinstance(name, str):
            found[key] = [path_digest(shipped(name) + suffix) for suffix in ("", ".opt")]
            if _MUST_EXIST.fullmatch(key) and not found[key][0]:
                raise CdgError(f"{called or flag(key)} {name} does not exist")
    return found


def _hash(content: object) -> str:
    return digest([__version__, content])[:12]
