"""Settings, each declared once. Its flag, its check and what keeps it all follow from that."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields, is_dataclass, replace
from enum import Enum, auto
from functools import cache
from typing import Any, Generic, TypeVar

from cdg_parlai.core.errors import CdgError

_Value = TypeVar("_Value")
AnySettings = TypeVar("AnySettings", bound="Settings")


class Role(Enum):
    WEIGHTS = auto()  # gives trained weights their meaning, so the model's file fixes it
    TRAINING = auto()  # shapes training alone
    SETUP = auto()  # shapes training and replies, and is read when a model loads
    INPUT = auto()  # shapes training and replies, and may come with each call
    REPLY = auto()  # shapes replies alone, and may come with each call
    MACHINE = auto()  # changes speed and memory, and a result only by rounding


WEIGHTS, TRAINING, SETUP, INPUT, REPLY, MACHINE = Role


@dataclass(frozen=True)
class Setting(Generic[_Value]):
    """kept: whether the value in training becomes the saved model's default.

    within and choices: a range and single values, of which it must meet one.
    needs: other settings' values, without one of which it has no effect.
    """

    default: _Value
    role: Role
    kept: bool = False
    within: tuple[float, float] | None = None
    choices: Sequence[Any] = ()
    needs: Mapping[str, Any] = field(default_factory=dict)
    help: str = ""

    def means(self, help: str) -> _Value:
        """As a field of a group of settings."""
        return field(default=self.default, metadata={"rule": replace(self, help=help)})

    def check(self, name: str, value: Any) -> None:
        if value in self.choices:
            return
        if self.within:
            check_range(name, value, *self.within)
        elif self.choices:
            raise CdgError(f"{flag(name)} {value} is not supported: use {', '.join(self.choices)}")


def at_least(low: float) -> tuple[float, float]:
    return low, math.inf


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def check_range(name: str, value: float, low: float, high: float = math.inf) -> None:
    if not low <= value <= high:
        allowed = f"at least {low}" if high == math.inf else f"from {low} to {high}"
        raise CdgError(f"{flag(name)} is {value}; it should be {allowed}")


@dataclass(frozen=True)
class Settings:
    """Groups of settings combine by inheritance. A subclass may restate a default alone."""

    def __post_init__(self) -> None:
        for name, rule in self.rules().items():
            rule.check(name, getattr(self, name))

    @classmethod
    @cache
    def rules(cls) -> dict[str, Setting[Any]]:
        declared = (
            each for kind in filter(is_dataclass, cls.__mro__[::-1]) for each in fields(kind)
        )
        return {each.name: each.metadata["rule"] for each in declared if each.metadata}

    @classmethod
    def names(cls, *roles: Role) -> list[str]:
        return [name for name, rule in cls.rules().items() if rule.role in roles]

    @classmethod
    def kept(cls) -> list[str]:
        return [name for name, rule in cls.rules().items() if rule.kept]

    @classmethod
    def of(cls: type[AnySettings], values: Mapping[str, Any]) -> AnySettings:
        """From those of `values` that are its own."""
        return cls(**{name: values[name] for name in cls.rules() if name in values})

    def changed(self: AnySettings, **values: Any) -> AnySettings:
        """A copy for one call."""
        if fixed := values.keys() - self.names(Role.INPUT, Role.REPLY):
            raise CdgError(f"{flag(min(fixed))} cannot change once a model is loaded")
        return replace(self, **values)

    def idle(self, given: Mapping[str, Any]) -> list[str]:
        """Why some of the settings `given` have no effect."""
        needs = {name: rule.needs for name, rule in self.rules().items() if name in given}
        found = {
            name: {k: vars(self)[k] for k in own if k in vars(self)} for name, own in needs.items()
        }
        return [
            f"{flag(name)} has no effect with "
            + " and ".join(f"{flag(key)} {value}" for key, value in now.items())
            for name, now in found.items()
            if now and not now.items() & needs[name].items()
        ]
