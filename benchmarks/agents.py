"""Whole agents in ParlAI's worlds: the other agents' steps, and cost against size."""

from collections.abc import Callable
from typing import Any

from parlai.core.agents import create_agent
from parlai.core.worlds import create_task
from parlai.scripts.train_model import setup_args

from benchmarks import contest
from benchmarks.contest import Contestant
from benchmarks.workload import Workload
from cdg_parlai.engine.backbones import causal, t5
from cdg_parlai.engine.text import reading

_TASKS = {
    "fallback": "cdg_parlai:cmu_dog_unanswerable",
    "classifier": "cdg_parlai:dailydialog_cg",
    "mae": "cdg_parlai:dailydialog_cg",
}


def compare(workload: Workload) -> None:
    for agent, task in _TASKS.items():
        flags = workload.flags | {"model": f"cdg_parlai:{agent}", "task": task}
        contestants = {
            name: Contestant("agents.world", {"flags": flags, "is_plain": is_plain})
            for name, is_plain in (("Padded rows on transformers", True), ("Ours", False))
        }
        results = contest.run(contestants, 1, [1] * workload.rounds)
        contest.print_table(f"`{agent}`, a training step", results, "Examples")


def compare_sizes(workload: Workload) -> None:
    for work, datatype in (("Training", "train"), ("Evaluation", "train:evalmode")):
        flags = workload.training_flags | {"datatype": datatype, "label_truncate": 16}
        flags["init_model"] = workload.untrained_model()
        contestants = {
            f"{scale}x": Contestant("agents.world", {"flags": flags, "scale": scale})
            for scale in (1, 10)
        }
        contest.print_table(work, contest.run(contestants, 0, [3]), "Examples")


def world(
    flags: dict[str, Any], is_plain: bool = False, scale: int = 1
) -> Callable[[int], dict[str, float]]:
    if is_plain:
        causal.is_supported = t5.is_supported = lambda config: False
        reading._MOST_PADDING = 1
        flags = flags | {"tokens_per_pass": 10**6}
    opt = setup_args().parse_kwargs(**flags, loglevel="error")
    running = create_task(opt, create_agent(opt))

    def parley(count: int) -> dict[str, float]:
        for _ in range(count * scale):
            running.parley()
        return {"Examples": count * scale * opt["batchsize"]}

    return parley
