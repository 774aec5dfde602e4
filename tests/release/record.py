"""Stores what a release writes. Run it at that release: python -m tests.release.record COMMIT

The folder that it fills never changes again. All texts and ratings in it are scripted.
"""

import json
import os
import shutil
import sys
from contextlib import suppress
from pathlib import Path
from unittest import mock

from parlai.core.worlds import BatchWorld

from cdg_parlai.reporting.command import Report
from tests import studies
from tests.release import backbones, uses

SCRATCH = Path("/tmp/release")  # a model records its backbone's folder
THINGS = ("pots", "ferns", "seeds", "trays", "bulbs")


def write_data():
    steered, grounded = ["history,response,tone,stars"], ["history,response,knowledge"]
    for n in range(40):
        thing, tone, stars = THINGS[n % 5], ("warm", "dry")[n % 2], (1, 5)[n // 2 % 2]
        steered.append(f"{n} {thing} left?,{n % 7} are.,{tone},{stars}")
        grounded.append(f"{n} {thing} cost what?,{n % 7} pounds.,{thing.title()} cost {n % 7}.")
    for name, rows in (("steered", steered), ("grounded", grounded)):
        Path(f"{name}.csv").write_text("\n".join(rows) + "\n")


def write_models():
    recorded = {}
    for kind in uses.KINDS:
        uses.train(kind, f"runs/{kind}/model")
        Path("models", kind).mkdir(parents=True)
        for name in ("model", "model.opt", "model.dict"):
            shutil.copy(Path("runs", kind, name), Path("models", kind))
        recorded[kind] = uses.behaviour(kind, f"models/{kind}/model")
    for kind in uses.BROKEN_RUNS:
        recorded[f"{kind}, last step"] = uses.behaviour(kind, f"runs/{kind}/model.checkpoint")
        write_broken_run(kind)
    Path("recorded.json").write_text(json.dumps(recorded, indent=1) + "\n")


def write_broken_run(kind):
    parley, steps = BatchWorld.parley, iter(range(4))

    def parley_until_killed(world):
        if world.opt["datatype"] == "train" and next(steps, None) is None:
            raise KeyboardInterrupt
        parley(world)

    with mock.patch.object(BatchWorld, "parley", parley_until_killed), suppress(KeyboardInterrupt):
        uses.train(kind, f"mid_run/{kind}/model")


def write_report():
    Report.main(*uses.STEERED.split(), "--metrics", "", "--grid-contexts", "1", "--out", "blank")
    turns = map(json.loads, Path("blank/turns.jsonl").read_text().splitlines())
    rows = (turn | {"response": f"{n % 7} are here."} for n, turn in enumerate(turns))
    Path("replies.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    uses.report("report")


def write_study():
    studies.write_systems()
    with mock.patch("cdg_parlai.crowdsourcing.launch.run", lambda study, *_: rate(study)):
        flags = "likert --study study --raters 3 --page-size 2 --port 0 --replies"
        uses.Crowd.main(*flags.split(), *studies.SYSTEMS)


def rate(study):
    def harshly(block):
        return block.expected or max(1, studies.preferred(block.texts) - block.item % 2)

    studies.rate(study, "Ada")
    studies.rate(study, "Boris", harshly)


def main(commit):
    target = Path(__file__).with_name(commit).resolve()
    SCRATCH.mkdir()
    os.chdir(SCRATCH)
    backbones.write(SCRATCH)
    for write in (write_data, write_models, write_report, write_study):
        write()
    made_again = (*backbones.MODELS, "runs", "blank", "report.html", "turns.jsonl")
    shutil.copytree(SCRATCH, target, ignore=shutil.ignore_patterns(*made_again))


if __name__ == "__main__":
    main(*sys.argv[1:])
