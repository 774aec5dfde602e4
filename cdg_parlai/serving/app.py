"""The server's routes. It keeps no conversation: a client sends its own with each request."""

import asyncio
import secrets
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from ipaddress import ip_address
from pathlib import Path
from typing import Any

from fastapi import APIRouter, Depends, FastAPI, Request, Response
from fastapi.responses import FileResponse, JSONResponse, StreamingResponse
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from starlette.staticfiles import StaticFiles

from cdg_parlai.methods.fallback_method import VerdictMethod
from cdg_parlai.replying.grounding import Grounder
from cdg_parlai.replying.speaker import Speaker
from cdg_parlai.serving import limits
from cdg_parlai.serving.completions import Completion
from cdg_parlai.serving.limits import Refusal
from cdg_parlai.serving.requests import ChatRequest
from cdg_parlai.serving.worker import Job, Worker

_PAGE = Path(__file__).with_name("page")
_POLICY = "default-src 'self'; img-src data:; frame-ancestors 'none'"


def create_app(speaker: Speaker, name: str, api_key: str | None) -> FastAPI:
    worker = Worker(speaker)

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        yield
        worker.close()

    async def admit(request: Request) -> None:
        _admit(request, api_key)

    app = FastAPI(lifespan=lifespan, openapi_url=None)  # its docs page loads scripts from elsewhere
    app.include_router(_api(speaker, name, worker), prefix="/v1", dependencies=[Depends(admit)])
    app.mount("/page", StaticFiles(directory=_PAGE))
    app.add_exception_handler(Refusal, _refuse)
    app.add_exception_handler(HTTPException, _refuse)

    @app.get("/")
    async def page() -> Response:
        return FileResponse(_PAGE / "index.html", headers={"Content-Security-Policy": _POLICY})

    @app.get("/health")
    async def health() -> dict[str, Any]:
        return {"status": "ok", "waiting": worker.waiting}

    return app


def is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def _api(speaker: Speaker, name: str, worker: Worker) -> APIRouter:
    router, card = APIRouter(), _card(speaker, name)
    watching: set[asyncio.Task[None]] = set()  # the loop holds its tasks only weakly

    @router.get("/models")
    async def models() -> dict[str, Any]:
        return {"object": "list", "data": [card]}

    @router.get("/models/{asked:path}")
    async def model(asked: str) -> dict[str, Any]:
        if asked != name:
            raise Refusal(404, "model_not_found", f'this server has only "{name}"', "model")
        return card

    @router.post("/chat/completions")
    async def complete(request: Request) -> Response:
        chat = ChatRequest.read(await _body(request))
        limit = card["limits"]["reply_tokens"]
        most = min(chat.max_completion_tokens or chat.max_tokens or limit, limit)
        job = Job(chat.request(speaker), speaker.settings.changed(**chat.decoding), most)
        worker.submit(job)
        watching.add(task := asyncio.create_task(_abandon_when_gone(request, job)))
        task.add_done_callback(watching.discard)
        completion = Completion(job, name, speaker.model.vocabulary)
        if not chat.stream:
            return JSONResponse(await completion.whole())
        with_usage = bool((chat.stream_options or {}).get("include_usage"))
        return StreamingResponse(completion.stream(with_usage), media_type="text/event-stream")

    return router


def _card(speaker: Speaker, name: str) -> dict[str, Any]:
    card = {"id": name, "object": "model", "created": int(time.time()), "owned_by": "cdg_parlai"}
    schema, settings = speaker.schema, speaker.settings
    card |= {
        "attributes": schema.values,
        "default_attributes": schema.asked(settings.attributes, {}),
    }
    card["limits"] = {
        "messages": limits.MESSAGES,
        "reply_tokens": settings.reply_limit(speaker.model),
    }
    if isinstance(speaker, Grounder) and isinstance(settings, VerdictMethod):
        card["answerable_threshold"] = settings.answerable_threshold
        card["passages"] = len(speaker.retriever or ())
    return card


def _admit(request: Request, api_key: str | None) -> None:
    if api_key:
        given = request.headers.get("authorization", "").removeprefix("Bearer ")
        if not secrets.compare_digest(given.encode(), api_key.encode()):
            raise Refusal(401, "invalid_api_key", 'send the API key as "Authorization: Bearer KEY"')
    # A foreign page can point its own name at this machine, and would then read the documents.
    elif not is_loopback(request.url.hostname or ""):
        raise Refusal(403, "forbidden_host", "use localhost, or start the server with --api-key")


async def _body(request: Request) -> bytes:
    if request.headers.get("content-type", "").partition(";")[0].strip() != "application/json":
        raise Refusal(415, "unsupported_media_type", 'send "Content-Type: application/json"')
    body, stated = bytearray(), int(request.headers.get("content-length", 0))
    try:
        async for chunk in request.stream():
            body += chunk
            if max(stated, len(body)) > limits.BODY_BYTES:
                raise Refusal(413, "body_too_large", f"the limit is {limits.BODY_BYTES:,} bytes")
    except ClientDisconnect as error:
        raise Refusal(499, "client_closed", "the client went away") from error
    return bytes(body)


async def _abandon_when_gone(request: Request, job: Job) -> None:
    """The server also reports a disconnection once the response is complete."""
    while (await request.receive())["type"] != "http.disconnect":
        pass
    job.abandon()


async def _refuse(_: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException):
        error = Refusal(error.status_code, "unknown_url", error.detail)
    assert isinstance(error, Refusal)
    return JSONResponse(error.body, error.status)
