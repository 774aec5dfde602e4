"""The raters' server: their page, the desk's five calls, and nothing else."""

import asyncio
import json
import socket
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import uvicorn
from parlai.utils import logging
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.middleware.trustedhost import TrustedHostMiddleware
from starlette.requests import ClientDisconnect, Request
from starlette.responses import FileResponse, Response
from starlette.routing import Route

from cdg_parlai.core.errors import CdgError
from cdg_parlai.crowdsourcing.desk import Call, Desk
from cdg_parlai.crowdsourcing.forms import RaterError

HOST = "127.0.0.1"
_FOLDER = Path(__file__).with_name("webapp")
_FILES = ("index.html", "style.css", "main.js", "connection.js", "form.js", "elements.js")
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src data:",
    "Cache-Control": "no-cache",
    "Referrer-Policy": "no-referrer",
}
_MOST_BYTES = 1_000_000
_MOST_NAME_CHARACTERS = 100
_FIELDS = {"rater": str, "task": str, "page": int, "ticks": dict, "turn": int, "text": str}


def create_app(
    desk: Desk, welcome: Mapping[str, Any], public_url: str, knows_task: Callable[[str], bool]
) -> Starlette:
    """`welcome` is what every page is told. Its "study" names this study among others."""
    chatting = asyncio.Lock()  # or chats that wait for the model would take every thread

    async def file(request: Request) -> Response:
        if (name := request.path_params.get("name", "index.html")) not in _FILES:
            raise HTTPException(404)
        return FileResponse(_FOLDER / name, headers=_HEADERS)

    async def about(_: Request) -> Response:
        return _json(welcome)

    async def answer(request: Request) -> Response:
        action = request.url.path.rpartition("/")[2]
        try:
            sent = await _body(request)
            if sent.pop("study", None) != welcome["study"]:  # a tab that another study left open
                return _json({"error": "This page belongs to another study."}, 409)
            call = _call(sent)
            if not knows_task(call.task):
                raise RaterError("This task is not part of the study. Please return it.")
            if action != "say":
                return _json(await run_in_threadpool(getattr(desk, action), call))
            async with chatting:
                return _json(await run_in_threadpool(desk.say, call))
        except RaterError as error:
            return _json({"error": str(error)}, 400)
        except Exception as error:
            logging.logger.exception(error)  # its text may name a system
            return _json({"error": "Something went wrong on our side. Please try again."}, 500)

    actions = ("open", "stay", "say", "submit", "thanked")
    routes = [Route(f"/desk/{action}", answer, methods=["POST"]) for action in actions]
    routes += [Route("/", file), Route("/welcome", about), Route("/{name}", file)]
    # A foreign page could point its own name at this machine.
    hosts = [HOST, "localhost", urlsplit(public_url).hostname or HOST]
    return Starlette(routes=routes, middleware=[Middleware(TrustedHostMiddleware, hosts)])


def listen(port: int) -> socket.socket:
    try:
        return socket.create_server((HOST, port))
    except OSError as error:
        raise CdgError(f"cannot listen on {HOST}:{port}; try another --port ({error})") from error


@contextmanager
def serving(app: Starlette, listener: socket.socket) -> Iterator[None]:
    """In a thread. On leaving, the calls that are under way get their answers."""
    config = uvicorn.Config(app, ws="none", log_level="error", timeout_graceful_shutdown=5)
    server = uvicorn.Server(config)
    (thread := threading.Thread(target=server.run, args=[[listener]], daemon=True)).start()
    try:
        yield
    finally:
        server.should_exit = True
        thread.join()


async def _body(request: Request) -> dict[str, Any]:
    """A foreign page cannot send this type of content without leave, which it is never given."""
    size = int(request.headers.get("content-length", _MOST_BYTES))
    if request.headers.get("content-type") == "application/json" and size < _MOST_BYTES:
        try:
            if isinstance(sent := await request.json(), dict):
                return sent
        except (ValueError, RecursionError, ClientDisconnect):
            pass
    raise RaterError("That could not be read. Please reload the page.")


def _call(sent: dict[str, Any]) -> Call:
    if any(type(value) is not _FIELDS.get(key) for key, value in sent.items()):
        raise RaterError("That could not be read. Please reload the page.")
    rater = sent.get("rater", "")
    if "{{%" in rater:  # Prolific has not filled its placeholder in
        raise RaterError("This address lacks your ID. Please open the study from Prolific.")
    if not (rater.strip() and rater.isprintable() and len(rater) <= _MOST_NAME_CHARACTERS):
        raise RaterError(f"Please give a name of at most {_MOST_NAME_CHARACTERS} plain characters.")
    return Call(**sent)


def _json(content: object, status: int = 200) -> Response:
    return Response(json.dumps(content), status, {"Cache-Control": "no-store"}, "application/json")
