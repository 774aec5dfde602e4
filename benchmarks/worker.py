"""One contestant's process: it reads a job a line, and answers with what it measured."""

import json
import os
import resource
import sys
import time
from importlib import import_module
from pathlib import Path

import torch


def peak_memory() -> int:
    """In bytes: the GPU's if one is in use, else the whole process's."""
    if torch.cuda.is_initialized():
        return torch.cuda.max_memory_allocated()
    if sys.platform == "darwin":
        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    with Path("/proc/self/status").open() as status:
        # Linux's getrusage would count the parent's memory too.
        return next(int(line.split()[1]) * 1024 for line in status if line.startswith("VmHWM"))


def main(maker: str, settings: str) -> None:
    answers, sys.stdout = sys.stdout, sys.stderr
    os.environ["HF_HUB_DISABLE_PROGRESS_BARS"] = "1"
    module, _, function = maker.partition(".")
    work = getattr(import_module(f"benchmarks.{module}"), function)(**json.loads(settings))
    for line in sys.stdin:
        job, start = json.loads(line), time.perf_counter()
        measures = work(job) or {}
        if torch.cuda.is_initialized():
            torch.cuda.synchronize()
        seconds = time.perf_counter() - start
        if "GFLOP" in measures:
            measures["GFLOPS"] = measures["GFLOP"] / seconds
        if "Tokens" in measures:
            measures["Tokens a second"] = measures["Tokens"] / seconds
        measures |= {"seconds": seconds, "memory": peak_memory()}
        print(json.dumps(measures), file=answers, flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
