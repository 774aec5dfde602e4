"""A job's reply in the form of OpenAI's chat completions, whole or streamed."""

import json
import time
import uuid
from collections.abc import AsyncIterator
from typing import Any

from cdg_parlai.core.exchange import Reply
from cdg_parlai.engine.text.vocabulary import Vocabulary
from cdg_parlai.serving.limits import Refusal
from cdg_parlai.serving.worker import Job


class Completion:
    def __init__(self, job: Job, model: str, vocabulary: Vocabulary) -> None:
        self._job, self._vocabulary = job, vocabulary
        self._head = {
            "id": f"chatcmpl-{uuid.uuid4().hex}",
            "created": int(time.time()),
            "model": model,
        }

    async def whole(self) -> dict[str, Any]:
        *_, reply = [event async for event in self._job.events()]
        assert isinstance(reply, Reply)
        message = {"role": "assistant", "content": reply.text}
        choice = {"index": 0, "message": message, "finish_reason": self._finish_reason}
        body = {"object": "chat.completion", "choices": [choice], "usage": self._usage(reply)}
        return self._head | body | reply.verdict

    async def stream(self, with_usage: bool) -> AsyncIterator[str]:
        try:
            async for chunk in self._chunks(with_usage):
                body = self._head | {"object": "chat.completion.chunk"} | chunk
                yield f"data: {json.dumps(body)}\n\n"
        except Refusal as refusal:
            yield f"data: {json.dumps(refusal.body)}\n\n"
        yield "data: [DONE]\n\n"

    async def _chunks(self, with_usage: bool) -> AsyncIterator[dict[str, Any]]:
        yield _delta({"role": "assistant", "content": ""})
        sent = 0
        async for event in self._job.events():
            text = event if isinstance(event, str) else event.text
            if text[sent:]:
                yield _delta({"content": text[sent:]})
                sent = len(text)
        assert isinstance(event, Reply)
        yield _delta({}, self._finish_reason) | event.verdict
        if with_usage:
            yield {"choices": [], "usage": self._usage(event)}

    @property
    def _finish_reason(self) -> str:
        return "length" if self._job.is_cut_short else "stop"

    def _usage(self, reply: Reply) -> dict[str, int]:
        texts = "\n".join(self._job.request.history), reply.text
        asked, said = (len(self._vocabulary.encode(text)) for text in texts)
        return {"prompt_tokens": asked, "completion_tokens": said, "total_tokens": asked + said}


def _delta(delta: dict[str, str], finish_reason: str | None = None) -> dict[str, Any]:
    return {"choices": [{"index": 0, "delta": delta, "finish_reason": finish_reason}]}
