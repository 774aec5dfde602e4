"""Files of replies and of ratings: JSON Lines, a turn on each line."""

import json
import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from cdg_parlai.core.attributes import normalise
from cdg_parlai.core.errors import CdgError
from cdg_parlai.core.saving import replacing
from cdg_parlai.core.text_files import read_text
from cdg_parlai.evaluation.replies import Question, Reply
from cdg_parlai.reporting.exam import Exam

VERSION = 1
_EXAMPLE = '{"history": ["Hi!"], "response": "Hello.", "attributes": {"act": "inform"}}'

Ratings = dict[str, float]


def question_row(question: Question) -> dict[str, Any]:
    """What a system may see of a question."""
    row = {"history": question.history, "attributes": question.attributes}
    return row | ({} if question.knowledge is None else {"knowledge": question.knowledge})


def write_questions(path: Path, questions: Sequence[Question]) -> None:
    with replacing(path) as file:
        for question in questions:
            row = {"version": VERSION, **question_row(question), "response": None}
            file.write(json.dumps(row).encode() + b"\n")


def is_filled_in(path: Path) -> bool:
    """Whether someone has written into a file of questions."""
    lines = path.read_bytes().splitlines() if path.is_file() else []
    return not all(line.endswith(b'"response": null}') for line in lines)


def read_replies(filename: str, exam: Exam) -> list[Reply]:
    """Replies to the task's turns, and to the grid's if the file goes on."""
    rows, questions = list(_rows("--replies", filename)), exam.questions
    advice = "fill in the turns.jsonl that the report writes with the same flags"
    replies = []
    for (place, _, reply), question in zip(rows, questions, strict=False):
        if _lines(reply.question.history) != _lines(question.history):
            wanted = _lines(question.history)[-1:]
            raise CdgError(f"{place}: the history is not the task's, which ends {wanted}; {advice}")
        if reply.question.combination and _folded(reply.question) != _folded(question):
            raise CdgError(f"{place}: the attributes should be {question.attributes}; {advice}")
        replies.append(replace(reply, question=question))
    if len(rows) not in (len(exam.task), len(questions)):
        with_grid = f", or {len(questions)} with the grid" if exam.grid else ""
        raise CdgError(
            f"{filename} has {len(rows)} rows and should have {len(exam.task)}{with_grid}; {advice}"
        )
    return replies


def read_rows(flag: str, filename: str) -> list[Reply]:
    return [reply for _, _, reply in _rows(flag, filename)]


def read_ratings(filename: str) -> list[tuple[Reply, Ratings]]:
    rated = []
    for place, row, reply in _rows("--ratings", filename):
        ratings = row.get("ratings")
        if not isinstance(ratings, dict) or not all(map(_is_number, ratings.values())):
            raise CdgError(f'{place}: "ratings" should map names to numbers, as in {{"act": 2.6}}')
        rated.append((reply, _lower_keys(ratings)))
    return rated


def _rows(flag: str, filename: str) -> Iterator[tuple[str, dict[str, Any], Reply]]:
    text = read_text(flag, filename, f"a row like {_EXAMPLE} on each line")
    for number, line in enumerate(text.split("\n"), start=1):
        if line.strip():
            place = f"{filename}, row {number}"
            try:
                row = _lower_keys(json.loads(line))
            except (ValueError, AttributeError) as error:
                raise CdgError(f"{place} should be one JSON object, like {_EXAMPLE}") from error
            try:
                yield place, row, _reply(row)
            except CdgError as error:
                raise CdgError(f"{place}: {error}") from error


def _reply(row: dict[str, Any]) -> Reply:
    if row.get("version", VERSION) != VERSION:
        raise CdgError(f"it has format version {row['version']}, and this release reads {VERSION}")
    history = row.get("history")
    history = history.split("\n") if isinstance(history, str) else history
    if not isinstance(history, list) or not all(isinstance(turn, str) for turn in history):
        raise CdgError('"history" should be a list of turns')
    if not isinstance(row.get("response"), str):
        raise CdgError('"response" should be the reply\'s text, or "" for none')
    verdict, probability = row.get("answerable"), row.get("answerable_prob")
    if verdict not in (None, True, False):
        raise CdgError('"answerable" should be true or false')
    if probability is not None and not (_is_number(probability) and 0 <= probability <= 1):
        raise CdgError('"answerable_prob" should be a number from 0 to 1')
    references = (row["reference"],) if isinstance(row.get("reference"), str) else ()
    combination = tuple(normalise(row.get("attributes") or {}).items())
    if not isinstance(row.get("knowledge"), str | None):
        raise CdgError('"knowledge" should be the passage\'s text')
    question = Question(tuple(history), combination, references, row.get("knowledge"))
    file = row["source"].get("file") if isinstance(row.get("source"), dict) else None
    verdict = None if verdict is None else bool(verdict)
    return Reply(question, row["response"], verdict, probability, file and str(file))


def _lower_keys(row: dict[str, Any]) -> dict[str, Any]:
    return {key.strip().lower(): value for key, value in row.items()}


def _is_number(value: object) -> bool:
    return isinstance(value, int | float) and math.isfinite(value)


def _lines(history: Sequence[str]) -> list[str]:
    return [" ".join(turn.split()) for turn in history if turn.strip()]


def _folded(question: Question) -> dict[str, str]:
    return {name: str(value).lower() for name, value in question.combination}
