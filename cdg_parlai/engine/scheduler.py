"""Continuous batching: tasks take turns in one thread, and their costly calls are made together.

A task is plain code that writes one reply. Where it calls `together`, it waits until every other
task has done so too, and one forward pass then serves them all. A new task joins at the next call.
"""

from collections.abc import Callable, Hashable
from typing import Any

import torch
from greenlet import getcurrent, greenlet

from cdg_parlai.engine.merging import COMPANY, Call, Company


class Scheduler:
    """Use it from one thread. A task catches its own errors, and those of its merged calls."""

    def __init__(self) -> None:
        self._calls: dict[greenlet, Call] = {}
        self._shared: dict[Hashable, Any] = {}

    def __len__(self) -> int:
        return len(self._calls)

    @torch.no_grad()  # the mode is the thread's, so one task's leaving it would reach the others
    def start(self, work: Callable[[], None]) -> None:
        company = Company(getcurrent().switch, self._shared)

        def run() -> None:
            COMPANY.set(company)  # each greenlet has a context of its own
            work()

        task = greenlet(run)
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

    def _note(self, task: greenlet, call: Call) -> None:
        self._calls[task] = call
        if task.dead:
            del self._calls[task]
        if not self._calls:
            self._shared.clear()
