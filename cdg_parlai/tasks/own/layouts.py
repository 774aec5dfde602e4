"""The layouts of other tools' training files, as our own."""

from collections.abc import Collection
from typing import Any

from cdg_parlai.core.errors import CdgError
from cdg_parlai.core.tables.records import Record

_SHAREGPT_ROLES = dict.fromkeys(("human", "user"), "user")
_SHAREGPT_ROLES |= dict.fromkeys(("gpt", "chatgpt", "bard", "bing", "model"), "assistant")
_SHAREGPT_ROLES |= dict.fromkeys(("function_call", "function_response", "observation"), "tool")

Fields = dict[str, Any]


def in_our_layout(record: Record, named: Collection[str], history: str | None) -> Record:
    """named: the columns that flags name, which stay as they are. history: the history's."""
    fields = record.fields
    if isinstance(fields.get("conversations"), list) and "messages" not in fields:
        fields = _from_sharegpt(fields)
    elif "prompt" in fields and "completion" in fields:
        record.check_cells(["prompt", "completion"])
        fields = _from_trl(fields, named)
    elif "instruction" in fields and (history or _usual_history(fields)) == "instruction":
        record.check_cells(["instruction", "input"])
        try:
            fields = _from_alpaca(fields, named)
        except CdgError as error:
            raise CdgError(f"{record.place}: {error}") from error
    return record._replace(fields=fields)


def _usual_history(fields: Fields) -> str:
    return next((name for name in ("question", "prompt") if name in fields), "instruction")


def _from_sharegpt(fields: Fields) -> Fields:
    def message(turn: Any) -> Any:
        if not isinstance(turn, dict) or "from" not in turn:
            return turn
        speaker = str(turn["from"]).strip().lower()
        return turn | {"role": _SHAREGPT_ROLES.get(speaker, speaker), "content": turn.get("value")}

    return _without(fields, "conversations") | {
        "messages": [*map(message, fields["conversations"])]
    }


def _from_trl(fields: Fields, named: Collection[str]) -> Fields:
    """Only the completion is learnt, and not one whose `label` marks it as a bad example."""
    prompt, completion = fields["prompt"], fields["completion"]
    is_labelled = isinstance(fields.get("label"), bool) and "label" not in named
    is_good = fields["label"] if is_labelled else True
    fields = _without(fields, "label") if is_labelled else fields
    if is_good and not isinstance(completion, list):
        return fields | {"prompt": prompt if isinstance(prompt, list) else [prompt]}
    messages = [*_messages(prompt, "user", False), *_messages(completion, "assistant", is_good)]
    return _without(fields, "prompt", "completion") | {"messages": messages}


def _messages(content: Any, role: str, is_learnt: bool) -> list[Any]:
    messages = content if isinstance(content, list) else [{"role": role, "content": content}]
    return [{"weight": int(is_learnt)} | x if isinstance(x, dict) else x for x in messages]


def _from_alpaca(fields: Fields, named: Collection[str]) -> Fields:
    """`input` is the rest of the user's turn, and `history` holds earlier turns in pairs."""
    pairs = fields.get("history") or []
    if isinstance(pairs, str) or not all(isinstance(each, list) for each in pairs):
        return fields  # our own history, beside a column that happens to have the name
    parts = [
        name for name in ("instruction", "input") if name == "instruction" or name not in named
    ]
    if any(isinstance(fields.get(name), list | dict) for name in parts):
        raise CdgError('"instruction" and "input" should hold text')
    turn = " ".join(str(fields[name]) for name in parts if fields.get(name) not in (None, ""))
    unused = {"history", "text", *parts[1:]} - {*named}  # `text` is the others in a template
    return _without(fields, *unused) | {"instruction": [*(x for p in pairs for x in p), turn]}


def _without(fields: Fields, *names: str) -> Fields:
    return {name: value for name, value in fields.items() if name not in names}
