"""Which of a file's columns hold what."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from parlai.utils import logging

from cdg_parlai.core.errors import CdgError
from cdg_parlai.core.settings import flag
from cdg_parlai.core.tables.header import fold_name
from cdg_parlai.core.tables.records import Record

# For each role, the headers that need no flag. Where a file has several, the first wins.
USUAL_NAMES = {
    "history": ("history", "question", "prompt", "instruction", "input"),
    "response": ("response", "reply", "answer", "completion", "output"),
    "knowledge": ("knowledge", "passage"),
    "answerable": ("answerable",),
    "expected_fact": ("expected_fact", "expected fact"),
    "expected_file": ("expected_file", "expected file"),
    "conversation": ("conversation", "conversation_id", "conversation id", "dialogue_id"),
}
_STRUCTURE = ("attributes", "messages", "version")
_FOR_OTHER_TRAINERS = ("system", "tools", "functions", "tool_choice", "parallel_tool_calls")
_ID_NAME = re.compile(r"(.*[ _-])?(id|uuid)|#|no\.?|index|row|unnamed: \d+|column \d+")
_DATE_NAME = re.compile(r"(.*[ _-])?(date|timestamp)|.*[ _]at")
_DATE = re.compile(r"\d{1,4}[-/.]\d\d?[-/.]\d{1,4}\b.*|(\d\d? )?[a-z]{3,9} (\d\d?, )?\d{4}")
_ENOUGH_TO_TELL, _MOSTLY = 20, 0.9
_SENTENCE_WORDS = 5


@dataclass(frozen=True)
class Columns:
    roles: dict[str, str]
    attributes: dict[str, bool]  # whether each holds sentences, and not one of a few values

    @classmethod
    def of(
        cls, filename: str, records: Sequence[Record], named: Mapping[str, str], chosen: str | None
    ) -> "Columns":
        """named: the columns that flags give to roles. chosen: --cdg-attribute-columns."""
        values: dict[str, list[Any]] = defaultdict(list)
        for record in records:
            for name, value in record.fields.items():
                values[name] += [] if value in (None, "") else [value]
        roles = {}
        for role, usual in USUAL_NAMES.items():
            if role in named:
                roles[role] = _present(filename, flag(f"cdg_{role}_column"), named[role], values)
            elif found := [name for name in usual if name in values and name not in named.values()]:
                roles[role] = found[0]
        expects = roles.keys() & {"expected_fact", "expected_file"}
        for role in ("history",) if expects else ("history", "response"):
            if role not in roles and "messages" not in values:
                raise CdgError(
                    f'{filename} has no column "{role}", only {", ".join(values)}; '
                    f"name one with --cdg-{role}-column"
                )
        if chosen is None:
            others = [name for name in values if name not in (*roles.values(), *_STRUCTURE)]
            is_borrowed = bool(values.keys() & {"messages", "instruction", "completion"})
            names = [x for x in others if _is_attribute(filename, x, values[x], is_borrowed)]
        else:
            asked = filter(None, map(fold_name, chosen.split(",")))
            names = [_present(filename, "--cdg-attribute-columns", name, values) for name in asked]
        return cls(roles, {name: _holds_sentences(name, values[name]) for name in names})


def _present(filename: str, source: str, name: str, columns: Mapping[str, object]) -> str:
    if name not in columns:
        raise CdgError(f'{source}: {filename} has no column "{name}", only {", ".join(columns)}')
    return name


def _is_attribute(filename: str, name: str, values: Sequence[Any], is_borrowed: bool) -> bool:
    """is_borrowed: the file has another tool's layout."""
    texts = [str(value).lower() for value in values]
    is_varied = len(texts) >= _ENOUGH_TO_TELL and len(set(texts)) >= _MOSTLY * len(texts)
    if not texts:
        reason = "it is empty"
    elif name in _FOR_OTHER_TRAINERS and is_borrowed:
        reason = "it sets up another tool's model"
    elif _DATE_NAME.fullmatch(name) or all(map(_DATE.fullmatch, texts)):
        reason = "it looks like a date"
    elif _ID_NAME.fullmatch(name) or (is_varied and name != "persona"):
        reason = "it looks like an id or a note"
    elif any(isinstance(x, dict) for v in values for x in (v if isinstance(v, list) else [v])):
        reason = "it holds objects"
    else:
        return True
    logging.warning(
        f'{filename}: the column "{name}" is left out, as {reason}; see --cdg-attribute-columns'
    )
    return False


def _holds_sentences(name: str, values: Sequence[Any]) -> bool:
    words = sum(len(str(value).split()) for value in values)
    has_lists = any(isinstance(value, list) for value in values)
    return name == "persona" or has_lists or words > _SENTENCE_WORDS * len(values)
