"""Runs contestants in turn, each in a process of its own, and prints how they compare."""

import json
import subprocess
import sys
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from statistics import fmean
from typing import Any

from tqdm import tqdm

ROOT = Path(__file__).parents[1]
Results = dict[str, list[dict[str, float]]]  # for each contestant, what each round measured


@dataclass(frozen=True)
class Contestant:
    """maker: "module.function", which takes `settings` and returns the function to time."""

    maker: str
    settings: dict[str, Any] = field(default_factory=dict)
    python: str = sys.executable
    environment: dict[str, str] | None = None


def run(contestants: Mapping[str, Contestant], warm_up: object, jobs: Sequence[object]) -> Results:
    """Give everyone each job before anyone gets the next, so that a slow minute hits all."""
    results: Results = {name: [] for name in contestants}
    with ExitStack() as stack:
        workers = {name: stack.enter_context(_start(each)) for name, each in contestants.items()}
        for name, worker in tqdm(workers.items(), "warming up", leave=False):
            _ask(name, worker, warm_up)
        turns = [(job, name) for job in jobs for name in workers]
        for job, name in tqdm(turns, "timing", leave=False):
            results[name].append(_ask(name, workers[name], job))
    return results


def print_table(title: str, results: Results, *columns: str) -> None:
    """The first contestant is the baseline. `columns` are other measures, shown as means."""
    baseline = [each["seconds"] for each in next(iter(results.values()))]
    header = [title, "Seconds", "Speed", "Over rounds", "Peak GB", *columns]
    rows = [header, ["---"] * len(header)]
    for name, rounds in results.items():
        seconds = [each["seconds"] for each in rounds]
        ratios = [slow / fast for slow, fast in zip(baseline, seconds, strict=True)]
        others = [[each[key] for each in rounds if key in each] for key in columns]
        rows.append(
            [
                name,
                f"{fmean(seconds):.3g}",
                f"{sum(baseline) / sum(seconds):.2f}",
                f"{min(ratios):.2f} to {max(ratios):.2f}",
                f"{rounds[-1]['memory'] / 1e9:.1f}",
                *(f"{fmean(values):.4g}" if values else "" for values in others),
            ]
        )
    print("", *(f"| {' | '.join(row)} |" for row in rows), sep="\n", flush=True)


def _start(contestant: Contestant) -> subprocess.Popen[str]:
    maker, settings = contestant.maker, json.dumps(contestant.settings)
    command = [contestant.python, "-m", "benchmarks.worker", maker, settings]
    pipe, variables = subprocess.PIPE, contestant.environment
    return subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True, cwd=ROOT, env=variables)


def _ask(name: str, worker: subprocess.Popen[str], job: object) -> dict[str, float]:
    assert worker.stdin
    assert worker.stdout
    print(json.dumps(job), file=worker.stdin, flush=True)
    if not (answer := worker.stdout.readline()):
        sys.exit(f"{name} failed; its error is above")
    return json.loads(answer)
