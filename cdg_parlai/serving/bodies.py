"""A request's JSON, read within a limit and checked away from the event loop."""

import asyncio
from typing import TypeVar

from fastapi import Request
from pydantic import BaseModel, ValidationError
from starlette.requests import ClientDisconnect

from cdg_parlai.serving.limits import Refusal, invalid

_Body = TypeVar("_Body", bound=BaseModel)


async def read_body(request: Request, kind: type[_Body], most_bytes: int) -> _Body:
    content_type = request.headers.get("content-type", "").partition(";")[0]
    if content_type.strip().lower() != "application/json":
        raise Refusal(415, "unsupported_media_type", 'send "Content-Type: application/json"')
    body, stated = bytearray(), int(request.headers.get("content-length", 0))
    try:
        async for chunk in request.stream():
            body += chunk
            if max(stated, len(body)) > most_bytes:
                raise Refusal(413, "body_too_large", f"the limit is {most_bytes:,} bytes")
        return await asyncio.to_thread(kind.model_validate_json, bytes(body))
    except ClientDisconnect as error:
        raise Refusal(499, "client_closed", "the client went away") from error
    except ValidationError as errors:
        first = errors.errors()[0]
        param = str(first["loc"][0]) if first["loc"] else None
        raise invalid(f"{param or 'body'}: {first['msg']}", param) from None
