"""Runs a table's rows as `parlai` and `cdg-parlai` commands, each once and only if it is missing.

A model's folder is named by all its settings, defaults included, and a result's by its command.
Both names also cover the contents of the files that the command reads.
"""

import argparse
import re
import shlex
import subprocess
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Any

from parlai.scripts.train_model import setup_args

from cdg_parlai import __version__
from cdg_parlai.core.digests import digest, path_digest
from cdg_parlai.core.saving import write_text, writing
from cdg_parlai.core.tables.writing import spreadsheet
from cdg_parlai.reporting.tables import latex, markdown

Column = Callable[[Path], str]  # a cell, from a result's folder
_LOCAL = ("datapath", "download_path", "parlai_home", "starttime", "override", "init_opt")
_READS_A_FILE = re.compile(r"--(.*-(file|filename|model|documents|templates)|.*backbone|ratings)")
_FORMATS = {"md": markdown, "csv": spreadsheet, "tex": latex}


@dataclass(frozen=True)
class Row:
    """`train` and `flags` may hold the size's {names}. `cost` is in multiples of its minutes."""

    name: str
    train: str
    flags: str = ""  # for the evaluation's {flags}
    cost: float = 1
    paper: Sequence[float | str] = ()  # the paper's figures for the first columns


@dataclass(frozen=True)
class Table:
    """`evaluate` is a command that reads {model} and writes {out}/report.json."""

    train: str
    evaluate: str
    columns: Mapping[str, Column]
    rows: Sequence[Row]


class _Job:
    def __init__(self, table: Table, row: Row, size: Mapping[str, Any], args: Any) -> None:
        train = shlex.split(f"{table.train} {row.train} {args.train_flags}".format(**size))
        settings = setup_args().parse_args([*train, "--loglevel", "error"])
        own = {name: value for name, value in settings.items() if name not in _LOCAL}
        key = _hash([own, _contents(train)])
        model = Path(args.runs, "models", key, "model")
        evaluate = f"{table.evaluate} {args.evaluate_flags}".replace("{flags}", row.flags)
        read = _contents(shlex.split(evaluate.replace("{ratings}", shlex.quote(args.ratings))))
        self.out = Path(args.runs, "results", _hash([key, evaluate, size, read]))
        names = {**size, "model": model, "out": self.out, "ratings": args.ratings}
        # Each step is a command, the folder that it fills, and its minutes.
        self.steps = [
            ([word.format(**names) for word in shlex.split(evaluate)], self.out, size["scoring"])
        ]
        if row.train:
            command = ["parlai", "train_model", *train, "--model-file", str(model)]
            self.steps.insert(0, (command, model.parent, size["minutes"] * row.cost))

    def run(self) -> bool:
        for command, folder, _ in self.steps:
            if not _is_done(folder):
                print(f"{shlex.join(command)}\n  logs to {folder / 'log'}", flush=True)
                program = Path(sys.executable).with_name(command[0])
                with writing(folder / "log"):
                    folder.mkdir(parents=True, exist_ok=True)
                    log = (folder / "log").open("a")
                with log:
                    if subprocess.call([program, *command[1:]], stdout=log, stderr=log):
                        print(f"  failed: {(folder / 'log').read_text().splitlines()[-1]}")
                        return False
                write_text(folder / "done", shlex.join(command))
        return True


def main(tables: Mapping[str, Table], sizes: Mapping[str, Mapping[str, Any]]) -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("table", choices=tables)
    parser.add_argument("--size", choices=sizes, default="cpu")
    parser.add_argument("--runs", default="runs", help="The folder for models, results and tables.")
    parser.add_argument(
        "--rows", nargs="*", help="Run only these; with none, only write the table."
    )
    parser.add_argument("--dry-run", action="store_true", help="Print what is missing, and stop.")
    parser.add_argument("--train-flags", default="", help='For every row, as in "--seed 2".')
    parser.add_argument("--evaluate-flags", default="", help='For every row, as in "-ne 64".')
    parser.add_argument("--ratings", default="study/means.jsonl", help="For the metrics' table.")
    args = parser.parse_args()
    table = tables[args.table]
    jobs = {row.name: _Job(table, row, sizes[args.size], args) for row in table.rows}
    if unknown := set(args.rows or ()) - set(jobs):
        parser.error(f"--rows {min(unknown)!r} is unknown; there are {', '.join(map(repr, jobs))}")
    wanted = {name: job for name, job in jobs.items() if args.rows is None or name in args.rows}
    if args.dry_run:
        _print_plan(list(wanted.values()), sizes[args.size]["hardware"])
        return
    failed = [name for name, job in wanted.items() if not job.run()]
    cells = [["", *table.columns]]
    for row in table.rows:
        cells += _cells(
            table, row, jobs[row.name].out, "failed" if row.name in failed else "not run"
        )
    for suffix, render in _FORMATS.items():
        write_text(Path(args.runs, f"{args.table}_{args.size}.{suffix}"), render(cells))
    print(markdown(cells))
    if failed:
        sys.exit(f"failed: {', '.join(failed)}. A second run tries only these again.")


def _print_plan(jobs: Sequence[_Job], hardware: str) -> None:
    steps = {folder: (command, minutes) for job in jobs for command, folder, minutes in job.steps}
    missing = [step for folder, step in steps.items() if not _is_done(folder)]
    for command, _ in missing:
        print(shlex.join(command))
    hours = sum(minutes for _, minutes in missing) / 60
    print(f"# {len(missing)} commands, roughly {hours:.1f} hours on {hardware}")


def _cells(table: Table, row: Row, out: Path, otherwise: str) -> list[list[str]]:
    ours = [read(out) for read in table.columns.values()] if _is_done(out) else [otherwise]
    lines = [[row.name, *ours], *([["in the paper", *map(str, row.paper)]] if row.paper else [])]
    return [[*line, *[""] * (1 + len(table.columns) - len(line))] for line in lines]


def _is_done(folder: Path) -> bool:
    return (folder / "done").exists()


def _contents(command: Sequence[str]) -> list[str | None]:
    """Of the files and folders that a command's flags name. One word may hold several flags."""
    words = [word for each in command for word in ([each] if Path(each).exists() else each.split())]
    words = [part for each in words for part in each.split("=", each.startswith("--"))]
    named = [name for flag, name in pairwise(words) if _READS_A_FILE.fullmatch(flag)]
    return [path_digest(name + suffix) for name in named for suffix in ("", ".opt")]


def _hash(content: object) -> str:
    return digest([__version__, content])[:12]
