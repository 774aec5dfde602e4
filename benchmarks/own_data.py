"""A user's own data at scale: a large table, and a busy server."""

import csv
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from random import Random
from typing import Any

import psutil
import requests
from parlai.core.params import ParlaiParser
from parlai.core.teachers import create_task_agent_from_taskname

from benchmarks.decoding import SHIPPED
from benchmarks.workload import Workload
from cdg_parlai.tasks import notes

ROWS, CLIENTS, REQUESTS = 100_000, 16, 1500


def time_loading(workload: Workload) -> None:
    table, random = Path(workload.scratch, "rows.csv"), Random(0)
    facts = [fact for note in notes.read("train") for fact in note.facts]
    with table.open("w", newline="", encoding="utf-8") as file:
        rows = csv.writer(file)
        rows.writerow(["history", "response", "tone", "intent"])
        for number, fact in enumerate(random.choices(facts, k=ROWS)):
            history = f"Order {number}: {fact.questions[0]}\n{fact.sentence}\n{fact.questions[1]}"
            rows.writerow([history, fact.answer, random.choice("abc"), random.choice("defg")])
    flags = {"task": "cdg_parlai:from_file", "cdg_file": str(table), "loglevel": "error"}
    opt, start = ParlaiParser().parse_kwargs(**flags), time.perf_counter()
    create_task_agent_from_taskname(opt)[0].act()
    print(f"\n{ROWS:,} rows load in {time.perf_counter() - start:.1f} s")


def load_server(workload: Workload) -> None:
    command = [str(Path(sys.executable).with_name("cdg-parlai")), "serve", "--port", "0"]
    command += ["-mf", SHIPPED, "--datapath", workload.datapath, "--guidance", "0"]
    examples = workload.examples(REQUESTS)
    with subprocess.Popen([*command, "--loglevel", "error"], stdout=subprocess.PIPE) as server:
        assert server.stdout
        url = server.stdout.readline().decode().split()[-1] + "v1/chat/completions"

        def ask(number: int) -> None:
            messages = [{"role": "user", "content": examples[number].history[-1]}]
            body: Any = {"messages": messages, "attributes": examples[number].attributes}
            requests.post(url, json=body).raise_for_status()

        print(f"\n| Requests, {CLIENTS} at once | Replies a second | Server's GB |")
        print("| --- " * 3 + "|")
        try:
            with ThreadPoolExecutor(CLIENTS) as pool:
                for done in range(step := REQUESTS // 6, REQUESTS + 1, step):
                    start = time.perf_counter()
                    list(pool.map(ask, range(done - step, done)))
                    rate = step / (time.perf_counter() - start)
                    print(f"| {done} | {rate:.1f} | {_gigabytes(server.pid):.2f} |", flush=True)
        finally:
            server.terminate()


def _gigabytes(process: int) -> float:
    return psutil.Process(process).memory_info().rss / 1e9
