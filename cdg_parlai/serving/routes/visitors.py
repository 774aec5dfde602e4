"""The routes that need no key. A visitor can send words and thumbs, and nothing else."""

import asyncio
from collections.abc import Mapping
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Request
from pydantic import BaseModel, Field

from cdg_parlai.core.exchange import Reply
from cdg_parlai.replying import courtesy
from cdg_parlai.serving import limits
from cdg_parlai.serving.access import RateLimit
from cdg_parlai.serving.bodies import read_body
from cdg_parlai.serving.limits import Refusal
from cdg_parlai.serving.requests import ChatRequest
from cdg_parlai.serving.service import Service

_THUMBS_PER_TURN = 3


class _Message(BaseModel, extra="forbid"):
    role: Literal["user", "assistant"]
    content: Annotated[str, Field(max_length=limits.VISITOR_CHARACTERS)]


class _Chat(BaseModel, extra="forbid"):
    messages: list[_Message] = Field(max_length=limits.VISITOR_MESSAGES)


class _Thumb(BaseModel, extra="forbid"):
    turn: str
    thumb: Literal[-1, 0, 1]


def router(service: Service) -> APIRouter:
    routes, site, log = APIRouter(), service.site, service.log
    turns = RateLimit(site.turns_per_minute)
    thumbs = RateLimit(site.turns_per_minute * _THUMBS_PER_TURN)

    @routes.get("/site")
    async def describe() -> dict[str, Any]:
        return {
            "name": site.bot_name,
            "greeting": site.greeting,
            "colour": site.colour,
            "contact": vars(service.speaker.settings).get("contact", ""),
            "log_days": log and log.days,
            "limits": {
                "messages": limits.VISITOR_MESSAGES,
                "characters": limits.VISITOR_CHARACTERS,
            },
        }

    @routes.post("/chat")
    async def chat(request: Request) -> dict[str, Any]:
        turns.count(request)
        said = await read_body(request, _Chat, limits.VISITOR_BODY_BYTES)
        job = await service.submit(ChatRequest(**said.model_dump()), request, "widget")
        result = await job.result()
        return _shown(result.reply) | {"turn": result.turn, "notices": job.order.notices}

    @routes.post("/thumb")
    async def thumb(request: Request) -> dict[str, Any]:
        thumbs.count(request)
        given = await read_body(request, _Thumb, limits.VISITOR_BODY_BYTES)
        if log is None or not await asyncio.to_thread(log.set_thumb, given.turn, given.thumb):
            raise Refusal(404, "unknown_turn", "this turn is not kept")
        return {"thumb": given.thumb}

    return routes


def _shown(reply: Reply) -> dict[str, Any]:
    """A file's name is of no use to a visitor, so only articles with an address are offered."""
    links = [_link(each["title"], each) for each in reply.related if each["url"]]
    source = reply.source and _link(reply.source["section"], reply.source)
    return {
        "text": reply.text.replace(courtesy.refusal(reply.related), courtesy.REFUSAL),
        "source": source if source and (source["title"] or source["url"]) else None,
        "related": links,
        "hand_off": reply.hand_off,
    }


def _link(title: str, article: Mapping[str, Any]) -> dict[str, str]:
    return {"title": title, "url": article["url"]}
