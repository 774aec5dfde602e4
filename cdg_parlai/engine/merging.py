"""Continuous batching: tasks take turns in one thread, and their costly calls are made together.

A task is plain code that writes one reply. Where it calls `together`, it waits until every other
task has done so too, and one forward pass then serves them all. A new task joins at the next call.
"""

from collections.abc import Callable, Hashable, Sequence
from typing import Any, NamedTuple, TypeVar

import torch
from greenlet import getcurrent, greenlet

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")


class _Call(NamedTuple):
    function: Callable[[list[Any]], Sequence[Any]]
    item: Any
    stage: int


class _Task(greenlet):
    shared: dict[Hashable, Any]


def together(
    function: Callable[[list[_Item]], Sequence[_Result]], item: _Item, stage: int
) -> _Result:
    """`function([item])[0]`. Lower stages are served first, which keeps tasks in step."""
    if not isinstance(task := getcurrent(), _Task):
        return function([item])[0]
    assert task.parent is not None
    return task.parent.switch(_Call(function, item, stage))


def shared(key: Hashable, make: Callable[[], _Result]) -> _Result:
    """One for all the tasks that run together. Outside a task it is always a new one."""
    found = task.shared if isinstance(task := getcurrent(), _Task) else {}
    if key not in found:
        found[key] = make()
    return found[key]


class Tasks:
    """Use it from one thread. A task catches its own errors, and those of its merged calls."""

    def __init__(self) -> None:
        self._calls: dict[_Task, _Call] = {}
        self._shared: dict[Hashable, Any] = {}

    def __len__(self) -> int:
        return len(self._calls)

    @torch.no_grad()  # the mode is the thread's, so one task's leaving it would reach the others
    def start(self, work: Callable[[], None]) -> None:
        task = _Task(work)
        task.shared = self._shared
        self._note(task, task.switch())

    @torch.no_grad()
    def advance(self) -> None:
        """Make one merged call, and run each of its tasks up to its next."""
        function = min(self._calls.values(), key=lambda call: call.stage).function
        tasks = [task for task, call in self._calls.items() if call.function == function]
        try:
            results = function([self._calls[task].item for task in tasks])
        except Exception as error:
            for task in tasks:
                self._note(task, task.throw(error))
            return
        for task, result in zip(tasks, results, strict=True):
            self._note(task, task.switch(result))

    def _note(self, task: _Task, call: _Call) -> None:
        self._calls[task] = call
        if task.dead:
            del self._calls[task]
        if not self._calls:
            self._shared.clear()
