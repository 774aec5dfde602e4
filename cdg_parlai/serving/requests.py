"""A chat completion request, checked against the model and the limits."""

from typing import Any

from pydantic import BaseModel, Field, ValidationError

from cdg_parlai.core.errors import CdgError
from cdg_parlai.core.exchange import Request
from cdg_parlai.core.messages import read_messages
from cdg_parlai.replying.grounding import Grounder
from cdg_parlai.replying.speaker import Speaker
from cdg_parlai.serving import limits
from cdg_parlai.serving.limits import Refusal

# To ignore one of these would give the client something other than what it asked for.
_UNSUPPORTED = ("tools", "functions", "logprobs", "logit_bias", "stop", "audio")


class ChatRequest(BaseModel, extra="allow"):
    model: str | None = None
    messages: list[Any] = Field(max_length=limits.MESSAGES)
    attributes: dict[str, str | list[str] | None] | None = None
    knowledge: str | None = None
    stream: bool | None = None
    stream_options: dict[str, Any] | None = None
    response_format: dict[str, Any] | None = None
    n: int | None = Field(None, ge=1, le=1)
    max_tokens: int | None = Field(None, ge=1)
    max_completion_tokens: int | None = Field(None, ge=1)
    temperature: float | None = Field(None, ge=0, le=2)
    top_p: float | None = Field(None, gt=0, le=1)

    @classmethod
    def read(cls, body: bytes) -> "ChatRequest":
        try:
            request = cls.model_validate_json(body)
        except ValidationError as errors:
            error = errors.errors()[0]
            param = str(error["loc"][0]) if error["loc"] else None
            raise _invalid(f"{param or 'body'}: {error['msg']}", param) from errors
        for name in _UNSUPPORTED:
            if (request.model_extra or {}).get(name):
                raise _invalid(f"{name} is not supported; leave it out", name)
        if (request.response_format or {}).get("type", "text") != "text":
            raise _invalid("only text can be written; leave it out", "response_format")
        return request

    def request(self, speaker: Speaker) -> Request:
        try:
            spoken = read_messages(self.messages)
        except CdgError as error:
            raise _invalid(str(error), "messages") from error
        if not spoken or spoken[-1].role != "user":
            raise _invalid("the last message should be the user's, and not empty", "messages")
        if self.knowledge and not isinstance(speaker, Grounder):
            raise _invalid("only a fallback model reads knowledge", "knowledge")
        request = Request.of([each.text for each in spoken], self.attributes, self.knowledge)
        try:
            if len(str(self.attributes)) > limits.ATTRIBUTE_CHARACTERS:
                raise CdgError(f"the limit is {limits.ATTRIBUTE_CHARACTERS} characters")
            speaker.attributes(request, speaker.settings)
        except CdgError as error:
            raise _invalid(str(error), "attributes") from error
        return request

    @property
    def decoding(self) -> dict[str, Any]:
        """The settings that the request overrides."""
        if self.temperature is None and self.top_p is None:
            return {}
        if self.temperature is not None and self.temperature < 1e-3:
            return {"inference": "greedy", "beam_size": 1}
        sampling = {"temperature": self.temperature or 1.0, "topp": self.top_p or 1.0}
        return {"inference": "nucleus", "beam_size": 1, **sampling}


def _invalid(message: str, param: str | None) -> Refusal:
    return Refusal(400, "invalid_value", message, param)
