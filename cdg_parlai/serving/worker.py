"""The one thread that runs the model. Requests that wait together share a batch."""

import asyncio
import threading
from collections.abc import AsyncIterator
from contextlib import suppress
from dataclasses import replace

from parlai.utils import logging

from cdg_parlai.core.errors import CdgError
from cdg_parlai.core.exchange import Replier, Reply, Request
from cdg_parlai.core.settings import Settings
from cdg_parlai.serving import limits
from cdg_parlai.serving.limits import Refusal


class Job:
    """A turn, on its way from the event loop to the worker and back."""

    def __init__(self, request: Request, settings: Settings, max_tokens: int) -> None:
        self.request, self.settings = replace(request, listener=self._hear), settings
        self.is_wanted, self.is_cut_short = True, False
        self._max_tokens = max_tokens
        self._loop = asyncio.get_running_loop()
        self._events: asyncio.Queue[str | Reply | Refusal] = asyncio.Queue()

    async def events(self) -> AsyncIterator[str | Reply]:
        """The text so far, again and again, and at last the reply."""
        while isinstance(event := await self._events.get(), str):
            yield event
        if isinstance(event, Refusal):
            raise event
        yield event

    def abandon(self) -> None:
        self.is_wanted = False
        self._events.put_nowait(Refusal(499, "client_closed", "the client went away"))

    def send(self, event: str | Reply | Refusal) -> None:
        with suppress(RuntimeError):  # the server has stopped
            self._loop.call_soon_threadsafe(self._events.put_nowait, event)

    def _hear(self, text: str, tokens: int) -> bool:
        self.send(text)
        self.is_cut_short = tokens >= self._max_tokens
        return self.is_wanted and not self.is_cut_short


class Worker:
    def __init__(self, replier: Replier) -> None:
        self._replier = replier
        self._waiting: list[Job] = []
        self._changed = threading.Condition()
        self._is_open = True
        self._thread = threading.Thread(target=self._run, name="model", daemon=True)
        self._thread.start()

    @property
    def waiting(self) -> int:
        return sum(job.is_wanted for job in self._waiting)

    def submit(self, job: Job) -> None:
        with self._changed:
            if self.waiting >= limits.WAITING_REQUESTS:
                message = f"{limits.WAITING_REQUESTS} requests are waiting already; try again soon"
                raise Refusal(429, "rate_limit_exceeded", message)
            self._waiting = [*(each for each in self._waiting if each.is_wanted), job]
            self._changed.notify()

    def close(self) -> None:
        with self._changed:
            self._is_open = False
            self._changed.notify()
        self._thread.join()

    def _run(self) -> None:
        while self._is_open:
            if jobs := self._take():
                self._answer(jobs)

    def _take(self) -> list[Job]:
        with self._changed:
            self._changed.wait_for(lambda: self._waiting or not self._is_open)
            wanted = [job for job in self._waiting if job.is_wanted]
            jobs = [job for job in wanted if job.settings == wanted[0].settings][: limits.BATCH]
            self._waiting = [job for job in wanted if job not in jobs]
            return jobs

    def _answer(self, jobs: list[Job]) -> None:
        results: list[Reply | Refusal]
        try:
            results = [*self._replier.reply([job.request for job in jobs], jobs[0].settings)]
        except CdgError as error:
            if len(jobs) > 1:  # one turn's fault is not its neighbours'
                for job in jobs:
                    self._answer([job])
                return
            results = [Refusal(400, "invalid_value", str(error))]
        except Exception as error:  # the thread must outlive it, or every later request would hang
            logging.logger.exception(error)
            results = [
                Refusal(500, "internal_error", "the model failed; see the log") for _ in jobs
            ]
        for job, result in zip(jobs, results, strict=True):
            job.send(result)
