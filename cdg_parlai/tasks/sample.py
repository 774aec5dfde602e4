"""A small model-written set of replies, for trying the package without a download."""

import json
from pathlib import Path

from cdg_parlai.tasks.examples import Example, Folds, split_by_conversation


def load() -> Folds:
    lines = Path(__file__).with_suffix(".jsonl").read_text(encoding="utf-8").splitlines()
    return split_by_conversation(
        [
            Example(tuple(row["history"]), row["response"], row["attributes"], row["history"][0])
            for row in map(json.loads, lines)
        ]
    )
