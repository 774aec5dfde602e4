"""Today's code against the release's, through nothing but ParlAI's own interface."""

import os
import shutil
import subprocess
import sys
import time
from functools import cache
from pathlib import Path
from random import Random
from typing import Any

from benchmarks import contest
from benchmarks.contest import ROOT, Contestant
from benchmarks.decoding import REPLIES_PER_ROUND
from benchmarks.workload import Workload
from cdg_parlai.methods.fallback_method import FallbackMethod
from cdg_parlai.replying.load import open_library
from cdg_parlai.retrieval import index
from cdg_parlai.tasks import help_desks, notes

RELEASE = "e30e4c8"
_ONLY_THE_RELEASE_NEEDS = ("beautifulsoup4", "soupsieve")
# Under a "zoo:" name, both versions would copy their models to the same place.
_STEERED, _ANSWERING = "cdg_parlai/zoo/dailydialog/model", "cdg_parlai/zoo/fallback/model"
_PASSAGES, _TURNS_PER_ROUND = 10_000, 10
_TRAINING: dict[str, dict[str, Any]] = {
    "dcg": {"task": "cdg_parlai:dailydialog_cg", "cdg_split": "paper"},
    "fallback": {"task": "cdg_parlai:notes"},
}


def compare(workload: Workload) -> None:
    for agent, flags in _TRAINING.items():
        # GPT-2 reads the same tokens in both versions, and so do these flags.
        flags = flags | {"model": f"cdg_parlai:{agent}", "backbone": workload.backbone}
        flags |= {"label_truncate": 64, "datatype": "train:ordered"}
        results = contest.run(_versions(workload, "training", flags), 2, [2] * workload.rounds)
        contest.print_table(f"`{agent}`, two steps", results, "Examples")
    _compare_replies(workload, str(_check_out(Path(workload.scratch)) / _STEERED))


def compare_steering(workload: Workload) -> None:
    """Each version's shipped `dailydialog`, with its default flags."""
    _compare_replies(workload, _STEERED)


def _compare_replies(workload: Workload, model: str) -> None:
    for size, count in REPLIES_PER_ROUND.items():
        turns = [
            {"text": "\n".join(each.history[-2:]), "attributes": each.attributes}
            for each in workload.examples(count * (1 + workload.rounds))
        ]
        batches = [turns[at : at + size] for at in range(0, len(turns), size)]
        jobs = [batches[at : at + count // size] for at in range(0, len(batches), count // size)]
        flags = {"model_file": model, "inference": "greedy", "dtype": "fp32"}
        results = contest.run(_versions(workload, "replying", flags), jobs[0], jobs[1:])
        contest.print_table(f"`dailydialog`, batch {size}", results, "Characters")


def compare_answers(workload: Workload) -> None:
    """Each version's shipped documents bot, with its default flags, a turn at a time."""
    folder, desks = Path(workload.scratch, "documents"), help_desks.read("test")
    _write_pages(folder, desks)
    os.environ[index.FOLDER_VARIABLE] = str(Path(workload.scratch, "index"))
    for start in ("first", "second"):
        began = time.perf_counter()
        library = open_library(str(folder), FallbackMethod(no_cuda=workload.device == "cpu"))
        print(f"{len(library):,} passages, the {start} start: {time.perf_counter() - began:.0f} s")
    asked = [{"text": "\n".join(each.history)} for desk in desks for each in desk.questions]
    turns = Random(0).sample(asked, 2 + _TURNS_PER_ROUND * workload.rounds)
    jobs = [
        [[turn] for turn in turns[at : at + _TURNS_PER_ROUND]]
        for at in range(2, len(turns), _TURNS_PER_ROUND)
    ]
    flags = {"model_file": _ANSWERING, "knowledge_file": str(folder)}
    results = contest.run(_versions(workload, "replying", flags), [turns[:2]], jobs)
    contest.print_table(f"{_TURNS_PER_ROUND} turns", results, "Characters")


def _write_pages(folder: Path, desks: list[help_desks.Desk]) -> None:
    """The desks' passages, among others of their length."""
    random, facts = (
        Random(0),
        [fact.sentence for note in notes.read("train") for fact in note.facts],
    )
    texts = [f"## {each.section}\n\n{each.text}" for desk in desks for each in desk.passages]
    others = range(_PASSAGES - len(texts))
    texts += [f"## Part {at}\n\n{' '.join(random.sample(facts, 3))}" for at in others]
    folder.mkdir()
    for at in range(0, len(texts), 10):
        (folder / f"{at}.md").write_text("\n\n".join(texts[at : at + 10]), encoding="utf-8")


def _versions(workload: Workload, work: str, flags: dict[str, Any]) -> dict[str, Contestant]:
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
