"""The server: its pages, and who may call which routes."""

from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any

import uvicorn
from fastapi import Depends, FastAPI, Request, Response
from fastapi.middleware.cors import CORSMiddleware
from fastapi.responses import FileResponse, JSONResponse
from starlette.exceptions import HTTPException
from starlette.staticfiles import StaticFiles
from starlette.types import Scope

from cdg_parlai.serving.access import admit_client, admit_visitor
from cdg_parlai.serving.limits import Refusal
from cdg_parlai.serving.routes import clients, owner, visitors
from cdg_parlai.serving.service import Service

_PAGE = Path(__file__).with_name("page")
_SHUTDOWN_SECONDS = 5
_FRESH = {"Cache-Control": "no-cache", "X-Content-Type-Options": "nosniff"}
_POLICY = {"Content-Security-Policy": "default-src 'self'; img-src data:; frame-ancestors 'none'"}


def create_server(service: Service, name: str, api_key: str | None) -> uvicorn.Server:
    config = uvicorn.Config(
        _app(service, name, api_key),
        ws="none",
        log_level="warning",  # so no visitor's address is written
        timeout_graceful_shutdown=_SHUTDOWN_SECONDS,
        forwarded_allow_ips=service.site.trusted_proxies,
    )
    return uvicorn.Server(config)


def _app(service: Service, name: str, api_key: str | None) -> FastAPI:
    site, origins = service.site, service.site.origins

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        yield
        service.close()

    async def client(request: Request, response: Response) -> None:
        admit_client(request, api_key)
        response.headers["Cache-Control"] = "no-store"

    async def keyholder() -> None:
        if not api_key:
            raise Refusal(403, "no_api_key", "the owner's page needs a server with --api-key")

    async def visitor(request: Request) -> None:
        admit_visitor(request, origins)

    app = FastAPI(lifespan=lifespan, openapi_url=None)  # its docs page loads scripts from elsewhere
    app.include_router(clients.router(service, name), prefix="/v1", dependencies=[Depends(client)])
    guards = [Depends(keyholder), Depends(client)]
    app.include_router(owner.router(service), prefix="/owner", dependencies=guards)
    if site.public:
        app.include_router(
            visitors.router(service), prefix="/public", dependencies=[Depends(visitor)]
        )
        app.get("/widget.js")(_file("loader.js"))
    app.get("/")(_file("index.html"))
    app.get("/owner")(_file("owner.html"))
    app.mount("/page", _Files(directory=_PAGE))
    app.add_middleware(
        CORSMiddleware,
        allow_origins=origins,
        allow_methods=["GET", "POST"],
        allow_headers=["*"],
        expose_headers=["Retry-After"],
    )
    app.add_exception_handler(Refusal, _refuse)
    app.add_exception_handler(HTTPException, _refuse)

    @app.get("/health")
    def health() -> dict[str, Any]:
        found = {"status": "ok", "waiting": service.worker.waiting}
        return found | ({"problems": list(problems)} if (problems := service.problems()) else {})

    return app


class _Files(StaticFiles):
    async def get_response(self, path: str, scope: Scope) -> Response:
        response = await super().get_response(path, scope)
        response.headers.update(_FRESH | _POLICY)
        return response


def _file(name: str) -> Callable[[], Response]:
    return lambda: FileResponse(_PAGE / name, headers=_FRESH | _POLICY)


async def _refuse(_: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException):
        error = Refusal(error.status_code, "unknown_url", error.detail)
    assert isinstance(error, Refusal)
    return JSONResponse(error.body, error.status, error.headers)
