"""The one thread that runs the model. A request joins the running batch at its next token."""

import asyncio
import threading
from collections.abc import AsyncIterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from parlai.utils import logging

from cdg_parlai.core.errors import CdgError
from cdg_parlai.core.exchange import Reply, Request
from cdg_parlai.engine.backbones.cached import CachingBackbone
from cdg_parlai.engine.scheduler import Scheduler
from cdg_parlai.engine.text.vocabulary import MAX_CHARACTERS_PER_TOKEN
from cdg_parlai.methods.generator import GeneratorMethod
from cdg_parlai.replying.speaker import Speaker
from cdg_parlai.serving import limits
from cdg_parlai.serving.ending import Ending
from cdg_parlai.serving.limits import Refusal
from cdg_parlai.serving.turn_log import TurnLog


class Order(NamedTuple):
    """What a client asks for."""

    request: Request
    settings: GeneratorMethod
    ending: Ending
    notices: tuple[str, ...]


class Result(NamedTuple):
    reply: Reply
    is_cut_short: bool
    tokens: tuple[int, int]  # read and written
    turn: str | None  # its name in the log


class Job:
    """A turn, on its way from the event loop to the worker and back. route: for the log."""

    def __init__(self, order: Order, route: str) -> None:
        self.order, self.route = order, route
        self.request = replace(order.request, listener=self._hear)
        self.is_wanted, self.tokens_written = True, 0
        self._loop = asyncio.get_running_loop()
        self._events: asyncio.Queue[str | Result | Refusal] = asyncio.Queue()

    async def events(self) -> AsyncIterator[str | Result]:
        """The text so far, again and again, and at last the result."""
        while isinstance(event := await self._events.get(), str):
            yield event
        if isinstance(event, Refusal):
            raise event
        yield event

    async def result(self) -> Result:
        *_, result = [event async for event in self.events()]
        assert isinstance(result, Result)
        return result

    def abandon(self) -> None:
        self.is_wanted = False
        self._events.put_nowait(Refusal(499, "client_closed", "the client went away"))

    def send(self, event: str | Result | Refusal) -> None:
        with suppress(RuntimeError):  # the server has stopped
            self._loop.call_soon_threadsafe(self._events.put_nowait, event)

    def may_join(self, first: "Job") -> bool:
        """A batch draws its samples together, so one with a seed is drawn alone."""
        is_seeded = self.request.seed is not None or first.request.seed is not None
        return self is first or (self.order.settings == first.order.settings and not is_seeded)

    def _hear(self, text: str, tokens: int) -> bool:
        ending, self.tokens_written = self.order.ending, tokens
        self.send(ending.settled(text))
        has_room = ending.max_tokens is None or tokens < ending.max_tokens
        return self.is_wanted and has_room and ending.before_a_stop(text) == text


class Worker:
    def __init__(self, speaker: Speaker, log: TurnLog | None) -> None:
        self._speaker, self._log = speaker, log
        is_own = isinstance(speaker.model.backbone, CachingBackbone)
        self._merges_steps = is_own and not speaker.settings.REACHES_INSIDE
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
        running = Scheduler()
        while self._is_open or running:
            jobs = self._take(len(running))
            if jobs and not self._merges_steps:
                self._answer(jobs)
            elif jobs:
                running.start(partial(self._answer, jobs))
            if running:
                running.advance()

    def _take(self, running: int) -> list[Job]:
        """Where steps cannot be merged, those that wait together with equal settings."""
        with self._changed:
            self._changed.wait_for(lambda: running or self._waiting or not self._is_open)
            wanted = [job for job in self._waiting if job.is_wanted]
            room = min(1, limits.BATCH - running) if self._merges_steps else limits.BATCH
            jobs = [job for job in wanted if job.may_join(wanted[0])][: room * self._is_open]
            self._waiting = [job for job in wanted if job not in jobs]
            return jobs

    def _answer(self, jobs: list[Job]) -> None:
        results: list[Result | Refusal]
        try:
            replies = self._speaker.reply([job.request for job in jobs], jobs[0].order.settings)
            results = list(map(self._result, jobs, replies))
        except CdgError as error:
            if len(jobs) > 1:  # one turn's fault is not its neighbours'
                for job in jobs:
                    self._answer([job])
                return
            results = [limits.invalid(str(error))]
        except Exception as error:  # the thread must outlive it, or every later request would hang
            logging.logger.exception(error)
            results = [
                Refusal(500, "internal_error", "the model failed; see the log") for _ in jobs
            ]
        for job, result in zip(jobs, results, strict=True):
            job.send(result)

    def _result(self, job: Job, reply: Reply) -> Result:
        """It is in the log before the client has it."""
        model, (request, settings, ending, _) = self._speaker.model, job.order
        text = whole = ending.before_a_stop(reply.text)
        if reply.candidates:
            most = min(filter(None, (ending.max_tokens, settings.reply_limit(model))))
            is_cut_short = job.tokens_written >= most and text == reply.text
        else:
            text = ending.within_the_limit(text, model.vocabulary)
            is_cut_short = text != whole
        reply, budget = replace(reply, text=text), settings.text_truncate
        asked = "\n".join(request.history)[-budget * MAX_CHARACTERS_PER_TOKEN :]
        read, written = (len(model.vocabulary.encode(each)) for each in (asked, text))
        turn = self._log.add(job.route, request, reply) if self._log and job.is_wanted else None
        return Result(reply, is_cut_short, (min(read, budget), written), turn)
