"""Every reply with its scores, as the rows of `scores.jsonl`."""

from collections.abc import Iterator
from typing import Any

from cdg_parlai.reporting.rows import question_row
from cdg_parlai.reporting.summary import Scored

VERSION = 1

Turn = dict[str, Any]


def scored_turns(scored: Scored) -> Iterator[Turn]:
    members = {part: set(rows) for part, rows in scored.slices.items()}
    for index, (reply, scores) in enumerate(zip(scored.system.replies, scored.scores, strict=True)):
        question = reply.question
        judged = {name: scores.get(f"{name}_acc") for name in question.discrete}
        yield {
            "version": VERSION,
            "system": scored.system.name,
            "seed": None,
            "turn": index,
            "slices": [part for part, rows in members.items() if index in rows],
            **question_row(question),
            "references": question.references,
            "gold_answerable": question.answerable,
            "response": reply.text,
            "answerable": reply.answerable,
            "answerable_prob": reply.answerable_prob,
            "file": reply.file,
            "seen_as": {name: each.seen_as for name, each in judged.items() if each},
            "scores": {name: each.value for name, each in scores.items()},
            "groups": {name: each.group for name, each in scores.items() if each.group},
        }
