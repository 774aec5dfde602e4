"""A chat completion request, checked against the model and the limits."""

from typing import Annotated, Any

from pydantic import BaseModel, Field

from cdg_parlai.core.errors import CdgError
from cdg_parlai.core.exchange import Request
from cdg_parlai.core.messages import read_messages, system_text
from cdg_parlai.engine.text.vocabulary import MAX_CHARACTERS_PER_TOKEN
from cdg_parlai.replying.grounding import Grounder
from cdg_parlai.replying.speaker import Speaker
from cdg_parlai.serving import limits, notices
from cdg_parlai.serving.ending import Ending
from cdg_parlai.serving.limits import invalid
from cdg_parlai.serving.worker import Order

# To ignore one of these would give the client something other than what it asked for.
_UNSUPPORTED = ("logprobs", "logit_bias", "audio")
_CALL_CHOICES = ("tool_choice", "function_call")
_LEAST_TURNS = 13  # a search looks this far back for the topic

_Stop = Annotated[str, Field(max_length=limits.STOP_CHARACTERS)]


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
    top_p: float | None = Field(None, ge=0, le=1)
    seed: int | None = None
    stop: _Stop | Annotated[list[_Stop], Field(max_length=limits.STOPS)] | None = None

    def order(self, speaker: Speaker) -> Order:
        self._check_wishes()
        turns = self._turns()
        if self.knowledge and not isinstance(speaker, Grounder):
            raise invalid("only a fallback model reads knowledge", "knowledge")
        history = Request.of(_readable(turns, speaker.settings.text_truncate)).history
        request = Request(history, self.attributes or {}, self.knowledge, seed=self.seed)
        try:
            if len(str(self.attributes)) > limits.ATTRIBUTE_CHARACTERS:
                raise CdgError(f"the limit is {limits.ATTRIBUTE_CHARACTERS} characters")
            speaker.attributes(request, speaker.settings)
        except CdgError as error:
            raise invalid(str(error), "attributes") from error
        changes, remarks = self._decoding(), notices.of_a_long_turn(speaker, turns[-1])
        if (system := system_text(self.messages)) and not notices.reads_a_system_message(speaker):
            remarks.append(notices.SYSTEM_IGNORED)
        elif len(system) > limits.SYSTEM_CHARACTERS:
            most = limits.SYSTEM_CHARACTERS
            raise invalid(f"a system message may have {most:,} characters", "messages")
        elif system:
            changes["system_message"] = system
        stops = [self.stop] if isinstance(self.stop, str) else self.stop or []
        ending = Ending(self.max_completion_tokens or self.max_tokens, (*filter(None, stops),))
        return Order(request, speaker.settings.changed(**changes), ending, tuple(remarks))

    def _check_wishes(self) -> None:
        extra = self.model_extra or {}
        for name in filter(extra.get, _UNSUPPORTED):
            raise invalid(f"{name} is not supported; leave it out", name)
        for name in filter(extra.get, _CALL_CHOICES):
            if not _is_optional(extra[name]):
                raise invalid('this model answers in text and calls no tool; use "auto"', name)
        if (self.response_format or {}).get("type", "text") != "text":
            raise invalid("only text can be written; leave it out", "response_format")

    def _turns(self) -> list[str]:
        try:
            spoken = read_messages(self.messages)
            system_text(self.messages)
        except CdgError as error:
            raise invalid(str(error), "messages") from error
        if not spoken or spoken[-1].role != "user":
            raise invalid("the last message should be the user's, and not empty", "messages")
        return [each.text for each in spoken]

    def _decoding(self) -> dict[str, Any]:
        """The settings that the request overrides."""
        if self.temperature is None and self.top_p is None:
            return {}
        if self.top_p == 0 or (self.temperature is not None and self.temperature < 1e-3):
            return {"inference": "greedy", "beam_size": 1}
        sampling = {"temperature": self.temperature or 1.0, "topp": self.top_p or 1.0}
        return {"inference": "nucleus", "beam_size": 1, **sampling}


def _is_optional(choice: Any) -> bool:
    if isinstance(choice, dict) and isinstance(allowed := choice.get("allowed_tools"), dict):
        choice = allowed.get("mode")
    return choice in ("auto", "none")


def _readable(turns: list[str], tokens: int) -> list[str]:
    """Without what the model could never read, so that a huge chat costs no more."""
    most = room = max(limits.TURN_CHARACTERS, tokens * MAX_CHARACTERS_PER_TOKEN)
    kept: list[str] = []
    for turn in reversed(turns):
        if room <= 0 and len(kept) >= _LEAST_TURNS:
            break
        kept.append(turn[-most:])
        room -= len(kept[-1])
    return kept[::-1]
