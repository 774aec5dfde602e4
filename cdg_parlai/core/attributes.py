"""Attributes: how they are written, and which ones a model knows."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from cdg_parlai.core.errors import CdgError

Value = str | tuple[str, ...]  # a discrete value, or sentences such as a persona
Attributes = dict[str, Value]

_COMMA_BEFORE_NAME = re.compile(r",(?=[^,=|]*=)")
_LISTED_VALUES = 30


def parse_attributes(text: str, flag: str = "--attributes") -> dict[str, str]:
    """Read `emotion=happiness,act=question`. A comma with no name after it is text."""
    attributes: dict[str, str] = {}
    for pair in _COMMA_BEFORE_NAME.split(text.strip(" ,")) if text.strip() else []:
        name, _, value = (part.strip() for part in pair.partition("="))
        if not name or not value or "=" in value or _fold(name) in attributes:
            raise CdgError(
                f'{flag}: cannot use "{pair.strip()}"; give each name once, as in '
                '"emotion=happiness,act=question" or "persona=i skate.|i like tea."'
            )
        attributes[_fold(name)] = value
    return attributes


def write_attributes(attributes: Attributes) -> str:
    items = attributes.items()
    return ",".join(f"{name}={v if isinstance(v, str) else '|'.join(v)}" for name, v in items)


def normalise(attributes: object) -> Attributes:
    """Bring a message's `attributes` to one spelling. An empty value is left uncontrolled."""
    if not isinstance(attributes, Mapping):
        raise CdgError(
            f'"attributes" is a {type(attributes).__name__}; it should map names to values, '
            'as in {"emotion": "happiness"}'
        )
    values = {_fold(name): _tidy(value) for name, value in attributes.items()}
    return {name: value for name, value in values.items() if value}


def _fold(word: object) -> str:
    return str(word).strip().lower()


def _tidy(value: object) -> Value:
    if isinstance(value, list | tuple):
        return tuple(filter(None, (str(sentence).strip() for sentence in value)))
    return "" if value is None else str(value).strip()


@dataclass(frozen=True)
class Schema:
    """The attributes of a model, in prompt order: a name's values, or None for sentences."""

    values: dict[str, list[str] | None]
    is_open: bool = False  # a model that learns no attribute accepts any

    def extended(self, combinations: Iterable[Attributes]) -> "Schema":
        """Return a schema that also knows everything in `combinations`."""
        seen = {name: None if old is None else set(old) for name, old in self.values.items()}
        for combination in combinations:
            for name, value in combination.items():
                known = seen.setdefault(name, set())
                if isinstance(value, tuple):
                    seen[name] = None
                elif known is not None:
                    known.add(_fold(value))
        values = {name: None if new is None else sorted(new) for name, new in seen.items()}
        return Schema(values, self.is_open)

    def check_names(self, names: Iterable[str]) -> None:
        for name in names:
            if name not in self.values:
                raise CdgError(
                    f'unknown attribute "{name}"; this model knows {_listing(list(self.values))}'
                )

    def resolve(self, attributes: Attributes) -> Attributes:
        """Check `attributes`, and put them in prompt order."""
        if self.is_open:
            return attributes
        self.check_names(attributes)
        return {
            name: self._resolve_value(name, attributes[name])
            for name in self.values
            if name in attributes
        }

    def asked(self, defaults: str, own: object) -> Attributes:
        """A turn's `own` attributes over those of --attributes, name by name."""
        return self.resolve({**parse_attributes(defaults), **normalise(own or {})})

    def _resolve_value(self, name: str, value: Value) -> Value:
        known = self.values[name]
        if known is None:
            return _tidy(value.split("|")) if isinstance(value, str) else value
        if _fold(value) not in known:
            raise CdgError(f'unknown {name} "{value}"; this model knows {_listing(known)}')
        return _fold(value)


def _listing(words: list[str]) -> str:
    more = f" and {len(words) - _LISTED_VALUES} more" if len(words) > _LISTED_VALUES else ""
    return ", ".join(words[:_LISTED_VALUES]) + more or "none"
