"""An instruct model that is told in words what to reply: a local one, or one behind an API."""

import json
import re
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import jinja2
import jinja2.meta
from jinja2.sandbox import ImmutableSandboxedEnvironment

from cdg_parlai.core.errors import CdgError
from cdg_parlai.core.exchange import Replier, Reply, Request
from cdg_parlai.core.ignorance import sounds_like_fallback
from cdg_parlai.core.text_files import read_text
from cdg_parlai.methods.generator import SteeringMethod, Turn
from cdg_parlai.replying.endpoint import AT_ONCE, Endpoint, EndpointError
from cdg_parlai.replying.steer import Steerer

DEFAULT_PROMPT = str(Path(__file__).with_name("prompt.jinja"))
_FIELDS = ("history", "attributes", "knowledge")


class Prompt:
    """A Jinja template. A turn's text is put into it, and is never read as a template."""

    def __init__(self, file: str) -> None:
        self._file, self.template = file, read_text("--prompt", file, "a Jinja template")
        sandbox = ImmutableSandboxedEnvironment(
            trim_blocks=True, lstrip_blocks=True, undefined=jinja2.StrictUndefined
        )
        sandbox.filters["quoted"] = partial(json.dumps, ensure_ascii=False)
        try:
            self._compiled = sandbox.from_string(self.template)
        except jinja2.TemplateSyntaxError as error:
            raise CdgError(f"--prompt {file}, line {error.lineno}: {error.message}") from error
        used = jinja2.meta.find_undeclared_variables(sandbox.parse(self.template))
        if not used or used - set(_FIELDS):
            raise CdgError(
                f"--prompt {file} uses {', '.join(sorted(used)) or 'no field'}; "
                f"a template's fields are {', '.join(_FIELDS)}, as in {{{{ history[-1] }}}}"
            )

    def __call__(self, request: Request) -> str:
        try:
            return self._compiled.render({name: getattr(request, name) for name in _FIELDS}).strip()
        except (jinja2.TemplateError, TypeError) as error:
            raise CdgError(f"--prompt {self._file} does not fit a turn: {error}") from error


@dataclass(frozen=True)
class Instructed:
    """model: it gets each prompt as a chat's only message."""

    prompt: Prompt
    model: Replier

    def reply(self, requests: Sequence[Request], settings: Any = None) -> list[Reply]:
        prompts = [Request((self.prompt(each),), seed=each.seed) for each in requests]
        replies = []
        for request, reply in zip(requests, self.model.reply(prompts, settings), strict=True):
            text = _unquoted(reply.text)
            verdict = not sounds_like_fallback(text) if request.has_knowledge else None
            replies.append(replace(reply, text=text, answerable=verdict))
        return replies


class Verbatim(Steerer):
    """A local model that reads a message with its line breaks, as an API's does."""

    def turn(self, request: Request, settings: SteeringMethod) -> Turn:
        vocabulary, message = self.model.vocabulary, request.history[-1]
        first = "".join(message.split(maxsplit=1)[:1])  # a chat template may put a space before it
        return Turn(vocabulary.transcript([first]) + vocabulary.encode(message.removeprefix(first)))


@dataclass(frozen=True)
class Remote:
    """options: a request's other fields. It fails sooner than pass off a failure as a reply."""

    endpoint: Endpoint
    options: Mapping[str, Any]

    def reply(self, requests: Sequence[Request], settings: None = None) -> list[Reply]:
        with ThreadPoolExecutor(AT_ONCE) as pool:
            return list(pool.map(self._reply, requests))

    def _reply(self, request: Request) -> Reply:
        message = {"role": "user", "content": request.history[-1]}
        text, is_cut = self.endpoint.complete([message], **self.options)
        if is_cut and not text:
            raise EndpointError(
                f"{self.endpoint.address} ran out of tokens before its reply began, as a "
                "reasoning model may; raise --label-truncate"
            )
        return Reply(text)


def _unquoted(text: str) -> str:
    """Less the quotation marks that a model copies from the prompt."""
    quoted = re.fullmatch(r'["“]([^"“”]*)["”]?', text)
    return quoted[1] if quoted else text
