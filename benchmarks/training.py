"""DCG's training step: ours, the plain reference's and PEFT's."""

from dataclasses import asdict
from random import Random
from typing import Any

from benchmarks import contest
from benchmarks.contest import Contestant
from benchmarks.environments import python_of
from benchmarks.workload import Workload
from cdg_parlai.engine.backbones.causal import load_tokenizer
from cdg_parlai.engine.text.vocabulary import Vocabulary
from cdg_parlai.methods.combinations import PseudoCombinations
from cdg_parlai.methods.generator import Turn

BATCH, PSEUDO, HISTORY = 8, 8, 400


def compare(workload: Workload) -> None:
    def step(maker: str, precision: str, **settings: Any) -> dict[str, Any]:
        common = {"backbone": workload.backbone, "device": workload.device, "precision": precision}
        return {"maker": f"steps.{maker}", "settings": common | settings}

    contestants = {"Plain reference, fp32": Contestant(**step("plain", "fp32"))}
    for each in workload.precisions:
        if workload.peers:
            python = python_of(workload.peers, "current")
            contestants[f"PEFT, {each}"] = Contestant(**step("peft", each), python=python)
        contestants |= {
            f"`prefix`, {each}": Contestant(**step("ours", each, prefix=True)),
            f"`after-history`, {each}": Contestant(**step("ours", each, prefix=False)),
            f"Ceiling: large matrices, {each}": Contestant(**step("ceiling", each)),
        }
    batches = _batches(workload)
    shortest = min(batches[0], key=lambda turn: len(turn["history"]))
    results = contest.run(contestants, [shortest], batches)
    contest.print_table("Training step", results, "GFLOPS", "Loss")
    for each in workload.precisions if workload.peers else ():
        pair = {name: results[name] for name in (f"PEFT, {each}", f"`prefix`, {each}")}
        contest.print_table("Against PEFT", pair)


def _batches(workload: Workload) -> list[list[dict[str, Any]]]:
    vocabulary, random = Vocabulary(load_tokenizer(workload.backbone), "eos"), Random(0)
    pool = PseudoCombinations(
        (each.attributes for each in workload.examples(2000)), allow_unseen=True, change_one=False
    )
    turns = [
        Turn(
            vocabulary.transcript(each.history)[-HISTORY:],
            vocabulary.whole_turn(each.response),
            each.attributes,
            pool.draw(each.attributes, PSEUDO, random),
        )
        for each in workload.examples(BATCH * workload.rounds)
    ]
    return [list(map(asdict, turns[at : at + BATCH])) for at in range(0, len(turns), BATCH)]
