"""What the routes share: the model's worker, the log, and the threads that keep both current."""

import asyncio
import threading

from fastapi import Request

from cdg_parlai.replying.speaker import Speaker
from cdg_parlai.serving.requests import ChatRequest
from cdg_parlai.serving.site import Site
from cdg_parlai.serving.turn_log import TurnLog
from cdg_parlai.serving.worker import Job, Worker

_FORGET_SECONDS = 60


class Service:
    def __init__(self, speaker: Speaker, site: Site, log: TurnLog | None) -> None:
        self.speaker, self.site, self.log = speaker, site, log
        self.worker = Worker(speaker, log)
        self.documents = getattr(speaker, "retriever", None)
        self.pinning = getattr(speaker, "preempt", None)
        self._stopped = threading.Event()
        self._watching: set[asyncio.Task[None]] = set()  # the loop holds its tasks only weakly
        for keep_up in (getattr(self.documents, "watch", None), log and self._forget):
            if keep_up:
                threading.Thread(target=keep_up, args=[self._stopped], daemon=True).start()

    async def submit(self, chat: ChatRequest, request: Request, route: str) -> Job:
        job = Job(await asyncio.to_thread(chat.order, self.speaker), route)
        self.worker.submit(job)
        self._watching.add(task := asyncio.create_task(_abandon_when_gone(request, job)))
        task.add_done_callback(self._watching.discard)
        return job

    def problems(self) -> dict[str, str]:
        """What the owner should put right."""
        if sheet := self.pinning and self.pinning.sheet:
            sheet.pins()
        parts = {"documents": self.documents, "pins": sheet, "log": self.log}
        found = {name: getattr(each, "problem", "") for name, each in parts.items()}
        return {name: problem for name, problem in found.items() if problem}

    def close(self) -> None:
        self._stopped.set()
        self.worker.close()

    def _forget(self, stopped: threading.Event) -> None:
        while self.log and not stopped.wait(_FORGET_SECONDS):
            self.log.forget_old_turns()


async def _abandon_when_gone(request: Request, job: Job) -> None:
    """The server also reports a disconnection once the response is complete."""
    while (await request.receive())["type"] != "http.disconnect":
        pass
    job.abandon()
