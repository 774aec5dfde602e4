"""The `cdg-parlai experiment` command."""

import argparse
import shlex
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from cdg_parlai.core.errors import CdgError
from cdg_parlai.core.saving import owning
from cdg_parlai.experiments.file import Experiment, read_experiment
from cdg_parlai.experiments.gathering import Result, gather
from cdg_parlai.experiments.nodes import Flags
from cdg_parlai.experiments.plan import Planner, Run, TaskPlan
from cdg_parlai.experiments.steps import Step
from cdg_parlai.reporting.page import findings
from cdg_parlai.reporting.paper_table import write_table
from cdg_parlai.reporting.publishing import FILES, publish

Plans = Mapping[str, TaskPlan]  # by task
Failures = dict[Path, str]  # why, by the step's folder


def main(arguments: Sequence[str]) -> None:
    args = _parser().parse_args(arguments)
    if args.seeds and len(set(args.seeds)) < len(args.seeds):
        raise CdgError("--seeds should name each seed once")
    experiment = read_experiment(args.file, args.size, args.seeds)
    more = (
        Flags.of(args.train_flags, "--train-flags"),
        Flags.of(args.report_flags, "--report-flags"),
    )
    planner = Planner(experiment, Path(args.runs), *more)
    rows = _chosen("--rows", args.rows, [row.name for row in experiment.rows])
    tasks = _chosen("--tasks", args.tasks, list(experiment.tasks))
    plans = {name: planner.plan(task, rows) for name, task in experiment.tasks.items()}
    wanted = {
        name: TaskPlan(plan.baselines, [run for run in plan.runs if run.row.name in rows])
        for name, plan in plans.items()
        if name in tasks
    }
    if args.dry_run:
        missing = {step.folder: step for _, steps in _work(wanted) for step in steps}
        commands = [shlex.join(step.command) for step in missing.values() if not step.is_done]
        print("\n".join([*commands, f"# {len(commands)} commands are still to run"]))
        return
    out = Path(args.runs, experiment.name)
    busy = f"another command is running {args.file}; wait for it, or choose another --runs"
    with owning(out / "experiment.lock", *FILES, if_busy=busy):
        try:
            failures = _run(wanted)
        except KeyboardInterrupt:
            raise CdgError("interrupted; the same command goes on from here") from None
        _write(experiment, plans, failures, out)
    if failures:
        logs = ", ".join(str(folder / "log") for folder in failures)
        raise CdgError(f"not every row is scored; see {logs}. The same command tries those again")


def _parser() -> argparse.ArgumentParser:
    about = "Train and score what an experiment still lacks, and write its table and report."
    add = (
        parser := argparse.ArgumentParser("cdg-parlai experiment", description=about)
    ).add_argument
    add("file", help="A YAML file of tasks, rows and seeds.")
    add("--size", help="One of the file's sizes. By default the first.")
    add("--runs", default="runs", help="The folder for models, results and tables.")
    add("--rows", nargs="*", help="Run only these. With none, only write the table.")
    add("--tasks", nargs="+", help="Run only these.")
    add("--seeds", nargs="+", type=int, help="In place of the file's.")
    add("--train-flags", default="", help='For every row, as in --train-flags="-tstep 50".')
    add("--report-flags", default="", help='For every row, as in --report-flags="-ne 64".')
    add("--dry-run", action="store_true", help="Check the file, print what is missing, and stop.")
    return parser


def _chosen(flag: str, asked: Sequence[str] | None, known: Sequence[str]) -> Sequence[str]:
    if unknown := set(asked or ()) - set(known):
        raise CdgError(
            f"{flag} {min(unknown)!r} is unknown; there are {', '.join(map(repr, known))}"
        )
    return known if asked is None else asked


def _work(plans: Plans) -> Iterator[tuple[str, list[Step]]]:
    """Each run's title and steps. Its task's baselines come first, and try out the judges."""
    for task, plan in plans.items():
        for run in plan.runs:
            seed = "" if run.seed is None else f", seed {run.seed}"
            yield f"{run.row.name} on {task}{seed}", _steps(plan, run)


def _steps(plan: TaskPlan, run: Run) -> list[Step]:
    return [*filter(None, [plan.baselines]), *run.steps]


def _run(plans: Plans) -> Failures:
    failures: Failures = {}
    work = list(_work(plans))
    for number, (title, steps) in enumerate(work, start=1):
        for step in steps:
            if not step.is_done and step.folder not in failures:
                print(f"[{number}/{len(work)}] {title}: {step.purpose}; see {step.log}", flush=True)
                if reason := step.run():
                    print(f"  failed: {reason}", flush=True)
                    failures[step.folder] = reason
            if step.folder in failures:
                break
    return failures


def _write(experiment: Experiment, plans: Plans, failures: Failures, out: Path) -> None:
    reports = {}
    for task, plan in plans.items():
        found, turns = gather(_results(plan))
        found["failed"] = {
            run.row.name: failures[step.folder]
            for run in plan.runs
            for step in _steps(plan, run)
            if step.folder in failures
        }
        found["paper"] = {row.name: row.paper for row in experiment.rows if row.paper}
        folder = out / task if len(plans) > 1 else out
        reports[task] = publish(folder, found, turns, experiment.columns, experiment.against)
        _print_summary(task, reports[task], experiment, folder)
    write_table(out, reports)
    print(f"\n{(out / 'table.md').read_text(encoding='utf-8')}\nThe table is {out / 'table.tex'}")


def _results(plan: TaskPlan) -> Iterator[Result]:
    """A row counts only with all its seeds, or a crash could drop its worst."""
    unfinished = {run.row.name for run in plan.runs if not run.steps[-1].is_done}
    for run in plan.runs:
        if run.row.name not in unfinished:
            yield run.steps[-1].folder, {"name": run.row.name, "seed": run.seed}
    if plan.baselines and plan.baselines.is_done:
        yield plan.baselines.folder, {}


def _print_summary(task: str, report: dict[str, Any], experiment: Experiment, folder: Path) -> None:
    known = {row["name"] for row in report["rows"]} | report["failed"].keys()
    waiting = [row.name for row in experiment.rows if row.name not in known]
    lines = findings(report) + [f"Not run yet: {', '.join(waiting)}"] * bool(waiting)
    print("\n  ".join([f"\n{task}: open {folder / 'report.html'}", *lines]))
