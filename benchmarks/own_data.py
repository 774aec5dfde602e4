"""A user's own data at scale: a large table."""

import csv
import time
from pathlib import Path
from random import Random

from parlai.core.params import ParlaiParser
from parlai.core.teachers import create_task_agent_from_taskname

from benchmarks.workload import Workload
from cdg_parlai.tasks import notes

ROWS = 100_000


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
