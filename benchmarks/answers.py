"""The documents bot with its default flags, a turn at a time, against Haystack and the release."""

import json
import os
import time
from pathlib import Path
from random import Random

from benchmarks import contest, release
from benchmarks.contest import Contestant
from benchmarks.environments import python_of
from benchmarks.workload import Workload
from cdg_parlai.methods.fallback_method import FallbackMethod
from cdg_parlai.replying.load import open_library
from cdg_parlai.retrieval import index
from cdg_parlai.retrieval.passages import read_passages
from cdg_parlai.tasks import help_desks, notes

_MODEL = "cdg_parlai/zoo/fallback/model"
_PASSAGES, _TURNS_PER_ROUND = 1000, 10


def compare(workload: Workload) -> None:
    folder, desks = Path(workload.scratch, "documents"), help_desks.read("test")
    _write_pages(folder, desks)
    os.environ[index.FOLDER_VARIABLE] = str(Path(workload.scratch, "index"))
    settings = FallbackMethod(no_cuda=workload.device == "cpu")
    for start in ("first", "second"):
        began = time.perf_counter()
        library = open_library(str(folder), settings)
        print(f"{len(library):,} passages, the {start} start: {time.perf_counter() - began:.1f} s")
    asked = [{"text": "\n".join(each.history)} for desk in desks for each in desk.questions]
    turns = Random(0).sample(asked, 2 + _TURNS_PER_ROUND * workload.rounds)
    jobs = [
        [[turn] for turn in turns[at : at + _TURNS_PER_ROUND]]
        for at in range(2, len(turns), _TURNS_PER_ROUND)
    ]
    flags = {"model_file": _MODEL, "knowledge_file": str(folder)}
    ours = release.versions(workload, "replying", flags)
    results = contest.run(_haystack(workload, folder, settings) | ours, [turns[:2]], jobs)
    contest.print_table(f"{_TURNS_PER_ROUND} turns", results)


def _haystack(workload: Workload, folder: Path, settings: FallbackMethod) -> dict[str, Contestant]:
    """It gets our passages, embedder and reranker."""
    if not workload.peers:
        return {}
    texts = [each.knowledge for each in read_passages("--knowledge-file", str(folder))]
    (file := Path(workload.scratch, "passages.json")).write_text(json.dumps(texts))
    given = {"passages": str(file), "models": [settings.embedding_model, settings.reranking_model]}
    return {"Haystack": Contestant("peers.haystack", given, python_of(workload.peers, "haystack"))}


def _write_pages(folder: Path, desks: list[help_desks.Desk]) -> None:
    """The desks' passages, among others of their length."""
    random = Random(0)
    facts = [fact.sentence for note in notes.read("train") for fact in note.facts]
    texts = [f"## {each.section}\n\n{each.text}" for desk in desks for each in desk.passages]
    others = range(_PASSAGES - len(texts))
    texts += [f"## Part {at}\n\n{' '.join(random.sample(facts, 3))}" for at in others]
    folder.mkdir()
    for at in range(0, len(texts), 10):
        (folder / f"{at}.md").write_text("\n\n".join(texts[at : at + 10]), encoding="utf-8")
