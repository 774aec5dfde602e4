"""The routes of the owner's page: what was asked, and the pins. FastAPI runs `def` in a thread."""

import asyncio
from collections.abc import Callable
from typing import Any

from fastapi import APIRouter, Request, Response
from pydantic import BaseModel

from cdg_parlai.core.errors import CdgError
from cdg_parlai.core.tables.writing import spreadsheet
from cdg_parlai.replying.pins import Pin, PinSheet
from cdg_parlai.retrieval.likeness import by_words
from cdg_parlai.serving import limits
from cdg_parlai.serving.bodies import read_body
from cdg_parlai.serving.limits import Refusal
from cdg_parlai.serving.review import VIEWS, Review, table
from cdg_parlai.serving.service import Service


class _Pin(BaseModel, extra="forbid", str_strip_whitespace=True):
    question: str
    answer: str = ""
    hand_off: bool = False


def router(service: Service) -> APIRouter:
    routes, log, pinning = APIRouter(), service.log, service.pinning
    sheet: PinSheet | None = pinning and pinning.sheet
    review = log and Review(log, lambda texts: (pinning.embed() if pinning else by_words)(texts))
    no_log = "no turns are kept; start the server with --log FILE"

    @routes.get("/state")
    def state() -> dict[str, Any]:
        return {
            "name": service.site.bot_name,
            "problems": list(service.problems().values()),
            "threshold": vars(service.speaker.settings).get("answerable_threshold"),
            "log": log and {"days": log.days, "counts": log.counts()},
            "pins": sheet
            and {"file": str(sheet.path), "rows": [p._asdict() for p in sheet.pins()]},
        }

    @routes.get("/groups/{view}")
    def groups(view: str) -> list[dict[str, Any]]:
        if not review or view not in VIEWS:
            raise Refusal(404, "unknown_url", f"use {', '.join(VIEWS)}" if review else no_log)
        return review.groups(view)

    @routes.get("/turns.csv")
    def export() -> Response:
        if not log:
            raise Refusal(404, "unknown_url", no_log)
        return Response(spreadsheet(table(log)), media_type="text/csv")

    @routes.post("/pin")
    async def pin(request: Request) -> dict[str, Any]:
        return await change(request, lambda sheet, pin: sheet.put(pin))

    @routes.post("/unpin")
    async def unpin(request: Request) -> dict[str, Any]:
        return await change(request, lambda sheet, pin: sheet.remove(pin.question))

    async def change(request: Request, edit: Callable[[PinSheet, Pin], None]) -> dict[str, Any]:
        given = await read_body(request, _Pin, limits.BODY_BYTES)
        if not sheet:
            raise Refusal(404, "unknown_url", "pins need a fallback model with --knowledge-file")
        try:
            await asyncio.to_thread(edit, sheet, Pin(**given.model_dump()))
        except CdgError as error:
            raise limits.invalid(str(error)) from error
        return await asyncio.to_thread(state)

    return routes
