"""A file's records as examples."""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from cdg_parlai.core.attributes import Attributes, normalise
from cdg_parlai.core.errors import CdgError
from cdg_parlai.core.messages import read_messages
from cdg_parlai.core.small_talk import is_small_talk
from cdg_parlai.core.tables.cells import yes_or_no
from cdg_parlai.core.tables.header import fold_name
from cdg_parlai.core.tables.records import Record
from cdg_parlai.tasks.examples import Example, letters
from cdg_parlai.tasks.own.columns import Columns

_EXPECTED = ("expected_fact", "expected_file")


def as_examples(records: Iterable[Record], columns: Columns) -> Iterator[Example]:
    for record in records:
        record.check_cells([*columns.roles.values(), *columns.attributes])
        try:
            yield from (_chat if "messages" in record.fields else _turn)(record.fields, columns)
        except CdgError as error:
            raise CdgError(f"{record.place}: {error}") from error


def _turn(fields: dict[str, Any], columns: Columns) -> Iterator[Example]:
    history = fields.get(name := columns.roles.get("history", "history"))
    lines = history if isinstance(history, list) else _text(name, history).splitlines()
    turns = tuple(filter(None, (_one_line(name, line) for line in lines)))
    if not turns:
        raise CdgError(f'"{name}" is empty')
    response, answerable = _role("response", fields, columns), _answerable(fields, columns)
    facts, files = (_several(role, fields, columns) for role in _EXPECTED)
    if answerable is None and columns.roles.keys() & _EXPECTED:
        answerable = bool(facts or files or response)  # to expect nothing is to expect a refusal
    response = response or next(iter((*facts, *files)), "") * (answerable is not False)
    if not response and answerable is not False:
        raise CdgError(f'"{columns.roles.get("response", "response")}" is empty')
    conversation = _role("conversation", fields, columns) or _opening(turns)
    knowledge = _role("knowledge", fields, columns) or None
    attributes = _attributes(fields, columns)
    yield Example(turns, response, attributes, conversation, knowledge, answerable, facts, files)


def _chat(fields: dict[str, Any], columns: Columns) -> Iterator[Example]:
    """Each of the assistant's replies. A message's own attributes override the chat's."""
    spoken = read_messages(fields["messages"])
    texts = tuple(each.text for each in spoken)
    replies = [at for at, each in enumerate(spoken) if at and each.role == "assistant"]
    if not replies:
        raise CdgError('"messages" has no reply by the assistant to the user')
    conversation = _role("conversation", fields, columns) or _opening(texts)
    knowledge, answerable = (
        _role("knowledge", fields, columns) or None,
        _answerable(fields, columns),
    )
    for at in (at for at in replies if spoken[at].is_learnt):
        attributes = _attributes(fields, columns) | _folded(spoken[at].attributes or {})
        yield Example(texts[:at], texts[at], attributes, conversation, knowledge, answerable)


def _attributes(fields: dict[str, Any], columns: Columns) -> Attributes:
    own = {}
    for name, holds_sentences in columns.attributes.items():
        value = fields.get(name)
        is_joined = holds_sentences and isinstance(value, str)
        own[name] = str(value).replace("\n", "|").split("|") if is_joined else value
    return _folded(own) | _folded(fields.get("attributes") or {})


def _folded(attributes: object) -> Attributes:
    items = normalise(attributes).items()
    return {name: fold_name(value) if isinstance(value, str) else value for name, value in items}


def _answerable(fields: dict[str, Any], columns: Columns) -> bool | None:
    return yes_or_no(columns.roles.get("answerable", ""), _role("answerable", fields, columns))


def _opening(turns: Sequence[str]) -> str:
    """Rows belong to one conversation when they open alike, greetings aside."""
    return letters(next((turn for turn in turns if not is_small_talk(turn)), " ".join(turns)))


def _role(role: str, fields: dict[str, Any], columns: Columns) -> str:
    name = columns.roles.get(role)
    return _one_line(name, fields.get(name)) if name else ""


def _several(role: str, fields: dict[str, Any], columns: Columns) -> tuple[str, ...]:
    """A list, or a text with a value on each line or between bars."""
    name = columns.roles.get(role, "")
    value = fields.get(name)
    values = value if isinstance(value, list) else re.split(r"[|\n]", _text(name, value))
    return tuple(filter(None, (_one_line(name, each) for each in values)))


def _one_line(name: str, value: Any) -> str:
    return " ".join(_text(name, value).split())


def _text(name: str, value: Any) -> str:
    if isinstance(value, list | dict):
        raise CdgError(f'"{name}" should hold text, and holds a {type(value).__name__}')
    return "" if value is None else str(value)
