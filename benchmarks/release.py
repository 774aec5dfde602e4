"""Today's code against the release's, through nothing but ParlAI's own interface."""

import os
import shutil
import subprocess
import sys
from functools import cache
from pathlib import Path
from typing import Any

from benchmarks import contest
from benchmarks.contest import ROOT, Contestant
from benchmarks.decoding import REPLIES_PER_ROUND
from benchmarks.workload import Workload

RELEASE = "e30e4c8"
_ONLY_THE_RELEASE_NEEDS = ("beautifulsoup4", "soupsieve")
# Under a "zoo:" name, both versions would copy their models to the same place.
_STEERED = "cdg_parlai/zoo/dailydialog/model"
_TRAINING: dict[str, dict[str, Any]] = {
    "dcg": {"task": "cdg_parlai:dailydialog_cg", "cdg_split": "paper"},
    "fallback": {"task": "cdg_parlai:notes"},
}


def compare(workload: Workload) -> None:
    for agent, flags in _TRAINING.items():
        # GPT-2 reads the same tokens in both versions, and so do these flags.
        flags = flags | {"model": f"cdg_parlai:{agent}", "backbone": workload.backbone}
        flags |= {"label_truncate": 64, "datatype": "train:ordered"}
        results = contest.run(versions(workload, "training", flags), 2, [2] * workload.rounds)
        contest.print_table(f"`{agent}`, two steps", results, "Examples")
    _compare_replies(workload, str(_check_out(Path(workload.scratch)) / _STEERED), dtype="fp32")


def compare_steering(workload: Workload) -> None:
    """Each version's shipped `dailydialog`, with its default flags."""
    _compare_replies(workload, _STEERED)


def _compare_replies(workload: Workload, model: str, **flags: str) -> None:
    for size, count in REPLIES_PER_ROUND.items():
        turns = [
            {"text": "\n".join(each.history[-2:]), "attributes": each.attributes}
            for each in workload.examples(count * (1 + workload.rounds))
        ]
        batches = [turns[at : at + size] for at in range(0, len(turns), size)]
        jobs = [batches[at : at + count // size] for at in range(0, len(batches), count // size)]
        both = versions(workload, "replying", {"model_file": model, **flags})
        results = contest.run(both, jobs[0], jobs[1:])
        contest.print_table(f"`dailydialog`, batch {size}", results, "Characters")


def versions(workload: Workload, work: str, flags: dict[str, Any]) -> dict[str, Contestant]:
    sources = {"The release": _check_out(Path(workload.scratch)), "Today": ROOT}
    return {
        name: Contestant(
            f"any_version.{work}",
            {"source": str(source), "flags": workload.flags | flags},
            environment=os.environ | {"PYTHONPATH": str(source)},
        )
        for name, source in sources.items()
    }


@cache
def _check_out(scratch: Path) -> Path:
    archive, folder = scratch / "release.tar", scratch / "release"
    subprocess.run(["git", "archive", "--output", archive, RELEASE], cwd=ROOT, check=True)
    shutil.unpack_archive(archive, folder)
    shutil.rmtree(folder / "benchmarks")  # today's do the timing
    install = [sys.executable, "-m", "pip", "install", "-q", "--no-deps", "--target", str(folder)]
    subprocess.run([*install, *_ONLY_THE_RELEASE_NEEDS], check=True)
    return folder
