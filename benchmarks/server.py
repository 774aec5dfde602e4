"""A busy server: clients with equal and with mixed settings, and a latecomer's first token."""

import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from statistics import fmean, median
from typing import Any

import psutil
import requests

from benchmarks.decoding import SHIPPED
from benchmarks.workload import Workload
from cdg_parlai.tasks.examples import Example

CLIENTS, _REQUESTS, _LATECOMERS = 16, 48, 12
_SETTINGS: dict[str, Callable[[int], dict[str, Any]]] = {
    "Greedy": lambda number: {},
    "One temperature": lambda number: {"temperature": 0.7},
    "Each its own temperature and seed": lambda n: {"temperature": 0.6 + n / 240, "seed": n},
}


def compare(workload: Workload) -> None:
    examples = workload.examples(_REQUESTS)
    with _serving(workload) as (url, process), ThreadPoolExecutor(CLIENTS) as pool:
        rates: dict[str, list[float]] = {name: [] for name in _SETTINGS}
        for _ in range(workload.rounds):
            for name, settings in _SETTINGS.items():
                start, own = time.perf_counter(), map(settings, range(_REQUESTS))
                tokens = sum(pool.map(partial(_tokens, url), examples, own))
                rates[name].append(tokens / (time.perf_counter() - start))
        print(f"\n| {CLIENTS} clients | Tokens a second | Over rounds |\n| --- | --- | --- |")
        for name, own_rates in rates.items():
            print(
                f"| {name} | {fmean(own_rates):.0f} | {' '.join(map('{:.0f}'.format, own_rates))} |"
            )

        alone = _first_token(url, examples[:_LATECOMERS])
        with _busy(pool, url, examples):
            late = _first_token(url, examples[:_LATECOMERS])
        print(f"\nFirst token: {alone:.3f} s alone, {late:.3f} s beside {CLIENTS - 1} clients")
        print(f"The server holds {process.memory_info().rss / 1e9:.1f} GB")


@contextmanager
def _serving(workload: Workload) -> Iterator[tuple[str, psutil.Process]]:
    command = [str(Path(sys.executable).with_name("cdg-parlai")), "serve", "--port", "0"]
    command += ["-mf", SHIPPED, "--datapath", workload.datapath, "--loglevel", "error"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        assert server.stdout
        try:
            address = server.stdout.readline().split()[-1]
            yield f"{address}v1/chat/completions", psutil.Process(server.pid)
        finally:
            server.terminate()


@contextmanager
def _busy(pool: ThreadPoolExecutor, url: str, examples: Sequence[Example]) -> Iterator[None]:
    """All the clients but one keep asking."""
    is_over = False

    def keep_asking(number: int) -> None:
        while not is_over:
            _tokens(url, examples[(number := number + CLIENTS - 1) % len(examples)], {})

    asking = pool.map(keep_asking, range(CLIENTS - 1))
    time.sleep(2)  # past their own first tokens
    try:
        yield
    finally:
        is_over = True
        list(asking)


def _body(example: Example) -> dict[str, Any]:
    messages = [{"role": "user", "content": example.history[-1]}]
    return {"messages": messages, "attributes": example.attributes}


def _tokens(url: str, example: Example, settings: dict[str, Any]) -> int:
    answer = requests.post(url, json=_body(example) | settings)
    answer.raise_for_status()
    return answer.json()["usage"]["completion_tokens"]


def _first_token(url: str, examples: Sequence[Example]) -> float:
    """The median seconds for a reply of one token."""

    def seconds(example: Example) -> float:
        time.sleep(0.25)  # so that it arrives at any moment of a step
        start = time.perf_counter()
        _tokens(url, example, {"max_tokens": 1})
        return time.perf_counter() - start

    return median(map(seconds, examples))
