"""What the server accepts, and its refusals in OpenAI's form."""

from typing import Any

BODY_BYTES = 1_000_000
MESSAGES = 1000
ATTRIBUTE_CHARACTERS = 4000
WAITING_REQUESTS = 64
BATCH = 16
STOPS, STOP_CHARACTERS = 16, 200
SYSTEM_CHARACTERS = 8000
TURN_CHARACTERS = 20_000  # no model here reads more of one turn, unless --text-truncate says so
VISITOR_BODY_BYTES, VISITOR_MESSAGES, VISITOR_CHARACTERS = 100_000, 13, 2000


class Refusal(Exception):
    def __init__(self, status: int, code: str, message: str, param: str | None = None) -> None:
        super().__init__(message)
        self.status = status
        self.headers: dict[str, str] = {}
        kind = "server_error" if status >= 500 else "invalid_request_error"
        self.body: dict[str, Any] = {
            "error": {"message": message, "type": kind, "param": param, "code": code}
        }


def invalid(message: str, param: str | None = None) -> Refusal:
    return Refusal(400, "invalid_value", message, param)
