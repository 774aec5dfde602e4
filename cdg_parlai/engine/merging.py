"""The costly calls that replies in progress can make together. `scheduler.py` merges them."""

from collections.abc import Callable, Hashable, Sequence
from contextvars import ContextVar
from typing import Any, NamedTuple, TypeVar

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")


class Call(NamedTuple):
    function: Callable[[list[Any]], Sequence[Any]]
    item: Any
    stage: int


class Company(NamedTuple):
    """What a task has of those that run beside it."""

    wait: Callable[[Call], Any]
    shared: dict[Hashable, Any]


COMPANY: ContextVar[Company | None] = ContextVar("company", default=None)


def together(
    function: Callable[[list[_Item]], Sequence[_Result]], item: _Item, stage: int
) -> _Result:
    """`function([item])[0]`. Lower stages are served first, which keeps tasks in step."""
    company = COMPANY.get()
    return company.wait(Call(function, item, stage)) if company else function([item])[0]


def shared(key: Hashable, make: Callable[[], _Result]) -> _Result:
    """One for all the tasks that run together. Outside a task it is always a new one."""
    found = company.shared if (company := COMPANY.get()) else {}
    if key not in found:
        found[key] = make()
    return found[key]
