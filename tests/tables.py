"""Saves a training file in the current folder, and reads it as `from_file` does."""

import csv
import io
import json
from pathlib import Path

from parlai.core.params import ParlaiParser

from cdg_parlai.tasks.own import loading

HEADER = ["history", "response", "tone"]
ROWS = [["Hi.\nIs it in?", 'Yes; "soon", José.', "warm"], ["Why?", "It rained.", "dry"]]


def options(file, **flags):
    return ParlaiParser().parse_kwargs(task="cdg_parlai:from_file", cdg_file=str(file), **flags)


def folds(file, **flags):
    loading._load.cache_clear()
    return loading.load(options(file, **flags))


def read(file, **flags):
    examples = folds(file, cdg_split="none", **flags)["train"]
    return [(each.history, each.response, each.attributes) for each in examples]


def table(rows, **dialect):
    text = io.StringIO()
    csv.writer(text, **{"lineterminator": "\n"} | dialect).writerows(rows)
    return text.getvalue()


def save(content, name="chats.csv"):
    Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return name


def lines(*rows):
    return save("\n".join(map(json.dumps, rows)), "chats.jsonl")
