"""The OpenAI-compatible routes. A client sends its whole conversation with each request."""

import time
from typing import Any

from fastapi import APIRouter, Request, Response
from fastapi.responses import JSONResponse, StreamingResponse

from cdg_parlai.methods.fallback_method import VerdictMethod
from cdg_parlai.serving import limits
from cdg_parlai.serving.bodies import read_body
from cdg_parlai.serving.completions import Completion
from cdg_parlai.serving.limits import Refusal
from cdg_parlai.serving.requests import ChatRequest
from cdg_parlai.serving.service import Service


def router(service: Service, name: str) -> APIRouter:
    routes, created = APIRouter(), int(time.time())

    @routes.get("/models")
    async def models() -> dict[str, Any]:
        return {"object": "list", "data": [await model(name)]}

    @routes.get("/models/{asked:path}")
    async def model(asked: str) -> dict[str, Any]:
        if asked != name:
            raise Refusal(404, "model_not_found", f'this server has only "{name}"', "model")
        card = {"id": name, "object": "model", "created": created, "owned_by": "cdg_parlai"}
        return card | _abilities(service)

    @routes.post("/chat/completions")
    async def complete(request: Request) -> Response:
        chat = await read_body(request, ChatRequest, limits.BODY_BYTES)
        completion = Completion(await service.submit(chat, request, "api"), name)
        if not chat.stream:
            return JSONResponse(await completion.whole())
        with_usage = bool((chat.stream_options or {}).get("include_usage"))
        return StreamingResponse(completion.stream(with_usage), media_type="text/event-stream")

    return routes


def _abilities(service: Service) -> dict[str, Any]:
    schema, settings = service.speaker.schema, service.speaker.settings
    reply_tokens = settings.reply_limit(service.speaker.model)
    found: dict[str, Any] = {
        "attributes": schema.values,
        "default_attributes": schema.asked(settings.attributes, {}),
        "limits": {"messages": limits.MESSAGES, "reply_tokens": reply_tokens},
    }
    if isinstance(settings, VerdictMethod):
        found["answerable_threshold"] = settings.answerable_threshold
        found["passages"] = len(service.documents or ())
    return found
