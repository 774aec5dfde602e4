"""An instruct model's own chat template, as the tokens that it puts around each message.

The template is only ever rendered around stand-in words, so no typed text passes through it.
"""

import json
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

from jinja2 import TemplateError
from jinja2.sandbox import ImmutableSandboxedEnvironment

from cdg_parlai.core.errors import CdgError
from cdg_parlai.engine.backbones.hub import explaining_failure, find_file

_STAND_INS = (
    *(("system", "Systemword"), ("user", "Firstword")),
    *(("assistant", "Secondword"), ("user", "Thirdword")),
)


@dataclass(frozen=True)
class Frames:
    """A chat is: opening, user's text, to_reply, reply, to_partner, ..., user's text, cue."""

    opening: list[list[int]]  # in two parts around a system message, if there is one
    to_reply: list[int]
    to_partner: list[int]  # it begins with the token that ends a reply
    cue: list[int]
    leads: dict[str, str]  # for each role, the space before its text or nothing


@dataclass(frozen=True)
class ChatTemplate:
    name: str
    source: str
    tokens: dict[str, str]  # such as "eos_token"
    stops: set[int | str | None]  # the tokens at which the model was trained to stop

    @classmethod
    def load(cls, name: str) -> "ChatTemplate | None":
        with explaining_failure(name):
            config, file = (
                _json(name, "tokenizer_config.json"),
                find_file(name, "chat_template.jinja"),
            )
            source = file.read_text(encoding="utf-8") if file else config.get("chat_template")
            if isinstance(source, list):
                source = {each["name"]: each["template"] for each in source}.get("default")
            if not source:
                return None
            named = {key: config[key] for key in ("bos_token", "eos_token") if config.get(key)}
            tokens = {key: t["content"] if isinstance(t, dict) else t for key, t in named.items()}
            stops = _json(name, "generation_config.json").get("eos_token_id")
        stops = stops if isinstance(stops, list) else [stops]
        return cls(name, source, tokens, {*stops, tokens.get("eos_token")})

    def is_instruct(self, backend: Any) -> bool:
        """Some base models carry a template too, but never learnt to stop where it ends a reply."""
        try:
            end = self.frames(backend, has_system=False).to_partner[0]
        except CdgError:
            return False
        return bool({end, backend.id_to_token(end)} & self.stops)

    def frames(self, backend: Any, has_system: bool) -> Frames:
        """backend: a tokenizer that still reads special tokens in a text."""
        messages = _STAND_INS[not has_system :]
        text = self._render(messages)
        if any(text.count(word) != 1 for _, word in messages):
            raise self._unusable("it drops or repeats a message")
        found = backend.encode(text, add_special_tokens=False)
        # A space before a stand-in belongs to the text that will replace it.
        leads = {role: " " * (f" {word}" in text) for role, word in messages}
        spans = [_tokens_of(found, text, leads[role], word) for role, word in messages]
        between = pairwise([range(0), *spans, range(len(found.ids), 0)])
        *opening, to_reply, to_partner, cue = (found.ids[a.stop : b.start] for a, b in between)
        if not to_partner or to_partner[0] not in backend.get_added_tokens_decoder():
            raise self._unusable("it ends a reply with no token of its own")
        return Frames(opening, to_reply, to_partner, cue, leads)

    def _render(self, messages: tuple[tuple[str, str], ...]) -> str:
        def refuse(reason: str) -> None:
            raise TemplateError(reason)

        sandbox = ImmutableSandboxedEnvironment(
            trim_blocks=True, lstrip_blocks=True, extensions=["jinja2.ext.loopcontrols"]
        )
        try:
            return sandbox.from_string(self.source).render(
                messages=[{"role": role, "content": word} for role, word in messages],
                add_generation_prompt=True,
                enable_thinking=False,
                raise_exception=refuse,
                **self.tokens,
            )
        except TemplateError as error:
            raise self._unusable(str(error)) from error

    def _unusable(self, reason: str) -> CdgError:
        return CdgError(
            f"the chat template of {self.name} cannot be used ({reason}); leave out "
            "--system-message, or pass --turn-format speakers"
        )


def _tokens_of(found: Any, text: str, lead: str, word: str) -> range:
    """The places of a word's tokens in the encoding `found`, with any of its `lead` alone."""
    start = text.index(word)
    first, last = found.char_to_token(start), found.char_to_token(start + len(word) - 1)
    return range(first - bool(lead and found.tokens[first - 1] in ("Ġ", "▁")), last + 1)


def _json(name: str, filename: str) -> dict[str, Any]:
    file = find_file(name, filename)
    return json.loads(file.read_bytes()) if file else {}
