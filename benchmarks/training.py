"""Times DCG's training step beside the plain reference, on the same batches in one run.

    python -m benchmarks.training [--batches 3] [--datapath DIR]

Any other flag of `parlai train_model` changes the workload.
"""

import argparse
import time
from collections.abc import Callable, Sequence
from functools import partial

import torch
import transformers
from parlai.core.agents import create_agent
from parlai.core.teachers import create_task_agent_from_taskname
from parlai.scripts.train_model import setup_args
from parlai.utils import logging
from tqdm import tqdm

from benchmarks import plain_reference
from cdg_parlai.agents.dcg import DcgAgent
from cdg_parlai.modeling.generator import Turn
from cdg_parlai.modeling.hardware import choose_device, choose_dtype

WORKLOAD = (
    "-t cdg_parlai:dailydialog_cg -o cdg_parlai/dcg/dailydialog_paper --loss-span reply "
    "--backbone openai-community/gpt2 --turn-format eos --text-truncate 400"
)


def draw_batches(agent: DcgAgent, count: int) -> list[list[Turn]]:
    teacher = create_task_agent_from_taskname(agent.opt)[0]

    def draw() -> Turn:
        return agent.make_turn(agent.clone().observe(teacher.act()))

    size = agent.opt["batchsize"]
    return [agent.prepare_for_training([draw() for _ in range(size)]) for _ in range(count)]


def fast_step(agent: DcgAgent, prefix: bool, turns: Sequence[Turn]) -> float:
    agent.model.prefix = prefix
    total = 0.0
    for part in agent.model.passes(turns, agent.opt["tokens_per_pass"]):
        part.loss.backward()
        total += part.loss.item()
    return total


def plain_step(agent: DcgAgent, model: torch.nn.Module, turns: Sequence[Turn]) -> float:
    agent.model.prefix = True
    return plain_reference.backward(model, agent.model, turns)


def timed(step: Callable[[Sequence[Turn]], float], turns: Sequence[Turn]) -> tuple[float, float]:
    start = time.perf_counter()
    loss = step(turns)  # reading the loss waits for an accelerator
    return time.perf_counter() - start, loss


def compare(flags: list[str], precision: str, count: int) -> None:
    agent = create_agent(setup_args().parse_args([*flags, "--dtype", precision]))
    model = transformers.AutoModelForCausalLM.from_pretrained(agent.opt["backbone"])
    model = model.to(agent.device, agent.dtype).eval().requires_grad_(False)
    steps = {
        "plain reference, prefix": partial(plain_step, agent, model),
        "prefix": partial(fast_step, agent, True),
        "after-history": partial(fast_step, agent, False),
    }
    batches = draw_batches(agent, count)
    for step in steps.values():
        step(batches[0][:1])  # warm up
    runs = [
        {name: timed(step, turns) for name, step in steps.items()}
        for turns in tqdm(batches, precision, unit="batch", leave=False)
    ]

    plain = [run["plain reference, prefix"][0] for run in runs]
    for name in steps:
        seconds, losses = zip(*(run[name] for run in runs), strict=True)
        ratios = [slow / fast for slow, fast in zip(plain, seconds, strict=True)]
        print(
            f"| {name} | {precision} | {sum(seconds) / count:.1f} s | "
            f"{sum(plain) / sum(seconds):.1f}x | {min(ratios):.1f}-{max(ratios):.1f} | "
            f"{sum(losses) / count:.3f} |",
            flush=True,
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--batches", type=int, default=3)
    # Emulated bf16 would take hours.
    has_bf16 = choose_dtype("auto", choose_device()) == torch.bfloat16
    parser.add_argument("--precisions", nargs="+", default=["fp32", "bf16"][: 1 + has_bf16])
    args, flags = parser.parse_known_args()
    logging.set_log_level("ERROR")
    print(f"torch {torch.__version__}, transformers {transformers.__version__}, ", end="")
    print(f"{torch.get_num_threads()} threads, {torch.backends.cpu.get_cpu_capability()}\n")
    print("| Step | Precision | Time | Ratio | Over batches | Loss |\n" + "| --- " * 6 + "|")
    for precision in args.precisions:
        compare([*WORKLOAD.split(), *flags], precision, args.batches)


if __name__ == "__main__":
    main()
