"""Today's code against the release's, through nothing but ParlAI's own interface."""

import os
import shutil
import subprocess
from pathlib import Path
from typing import Any

from benchmarks import contest
from benchmarks.contest import ROOT, Contestant
from benchmarks.decoding import REPLIES_PER_ROUND, SHIPPED
from benchmarks.workload import Workload

RELEASE = "e30e4c8"
_TRAINING: dict[str, dict[str, Any]] = {
    "dcg": {"task": "cdg_parlai:dailydialog_cg", "cdg_split": "paper"},
    "fallback": {"task": "cdg_parlai:notes"},
}


def compare(workload: Workload) -> None:
    sources = {"The release": _check_out(Path(workload.scratch)), "Today": ROOT}

    def race(title: str, work: str, flags: dict[str, Any], jobs: list[Any], unit: str) -> None:
        contestants = {
            name: Contestant(
                f"any_version.{work}",
                {"source": str(source), "flags": workload.flags | flags},
                environment=os.environ | {"PYTHONPATH": str(source)},
            )
            for name, source in sources.items()
        }
        contest.print_table(title, contest.run(contestants, jobs[0], jobs[1:]), unit)

    for agent, flags in _TRAINING.items():
        # GPT-2 reads the same tokens in both versions, and so do these flags.
        flags = flags | {"model": f"cdg_parlai:{agent}", "backbone": workload.backbone}
        flags |= {"label_truncate": 64, "datatype": "train:ordered"}
        race(f"`{agent}`, two steps", "training", flags, [2] * (1 + workload.rounds), "Examples")
    for size, count in REPLIES_PER_ROUND.items():
        turns = [
            {"text": "\n".join(each.history[-2:]), "attributes": each.attributes}
            for each in workload.examples(count * (1 + workload.rounds))
        ]
        batches = [turns[at : at + size] for at in range(0, len(turns), size)]
        jobs = [batches[at : at + count // size] for at in range(0, len(batches), count // size)]
        flags = {"model_file": SHIPPED, "inference": "greedy", "dtype": "fp32"}
        race(f"`dailydialog`, batch {size}", "replying", flags, jobs, "Characters")


def _check_out(scratch: Path) -> Path:
    archive, folder = scratch / "release.tar", scratch / "release"
    subprocess.run(["git", "archive", "--output", archive, RELEASE], cwd=ROOT, check=True)
    shutil.unpack_archive(archive, folder)
    shutil.rmtree(folder / "benchmarks")  # today's do the timing
    return folder
