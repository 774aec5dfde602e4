"""A job's reply in the form of OpenAI's chat completions, whole or streamed."""

import json
import re
import time
import uuid
from collections.abc import AsyncIterator
from itertools import takewhile
from typing import Any

from cdg_parlai.serving.limits import Refusal
from cdg_parlai.serving.worker import Job, Result

_AFTER_A_SENTENCE = r"(?<=[.!?] )"


class Completion:
    def __init__(self, job: Job, model: str) -> None:
        self._job = job
        self._head = {
            "id": f"chatcmpl-{uuid.uuid4().hex}",
            "created": int(time.time()),
            "model": model,
        }

    async def whole(self) -> dict[str, Any]:
        result = await self._job.result()
        message = {"role": "assistant", "content": result.reply.text}
        choice = {"index": 0, "message": message, "finish_reason": _finish_reason(result)}
        body = {"object": "chat.completion", "choices": [choice], "usage": _usage(result)}
        return self._head | body | self._our_fields(result)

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
        sent = ""
        async for event in self._job.events():
            text = event if isinstance(event, str) else event.reply.text
            if more := _unsent(sent, text, is_whole=isinstance(event, Result)):
                yield _delta({"content": more})
                sent = text
        assert isinstance(event, Result)
        yield _delta({}, _finish_reason(event)) | self._our_fields(event)
        if with_usage:
            yield {"choices": [], "usage": _usage(event)}

    def _our_fields(self, result: Result) -> dict[str, Any]:
        notices = self._job.order.notices
        return result.reply.verdict | ({"notices": notices} if notices else {})


def _unsent(sent: str, text: str, is_whole: bool) -> str:
    """A stream cannot take back the start of a sentence that was dropped, so it breaks that off."""
    if text.startswith(sent):
        return text[len(sent) :]
    if not is_whole:
        return ""
    pairs = zip(*(re.split(_AFTER_A_SENTENCE, each) for each in (sent, f"{text} ")), strict=False)
    kept = sum(len(old) for old, _ in takewhile(lambda pair: pair[0] == pair[1], pairs))
    return f"… {text[kept:]}".rstrip()


def _finish_reason(result: Result) -> str:
    return "length" if result.is_cut_short else "stop"


def _usage(result: Result) -> dict[str, int]:
    read, written = result.tokens
    return {"prompt_tokens": read, "completion_tokens": written, "total_tokens": read + written}


def _delta(delta: dict[str, str], finish_reason: str | None = None) -> dict[str, Any]:
    return {"choices": [{"index": 0, "delta": delta, "finish_reason": finish_reason}]}
