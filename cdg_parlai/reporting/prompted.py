"""An instruct model as a report's system, named by a hub name, a folder or an address."""

import json
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from parlai.core.opt import Opt
from parlai.core.params import ParlaiParser

from cdg_parlai.agents.flags import add_flags
from cdg_parlai.compat.flags import refusing
from cdg_parlai.core.digests import digest, path_digest
from cdg_parlai.core.errors import CdgError
from cdg_parlai.core.links import web_address
from cdg_parlai.core.settings import REPLY, Role, Setting, Settings, at_least, flag
from cdg_parlai.engine.text.chat import ChatTemplate
from cdg_parlai.methods.baselines.prompted import Pretrained
from cdg_parlai.methods.catalogue import load_model
from cdg_parlai.methods.generator import Generator
from cdg_parlai.replying.endpoint import Endpoint
from cdg_parlai.replying.instructed import DEFAULT_PROMPT, Instructed, Prompt, Remote, Verbatim
from cdg_parlai.replying.writer import Writer
from cdg_parlai.reporting.exam import Exam
from cdg_parlai.reporting.models import Model, Source, words_of

KEY_VARIABLE = "CDG_MODEL_API_KEY"


@dataclass(frozen=True)
class ApiSettings(Settings):
    name: str = Setting("", REPLY).means("The model's name there, if the API serves several.")
    temperature: float = Setting(0.0, REPLY, within=at_least(0)).means("0 is greedy search.")
    label_truncate: int = Setting(64, REPLY, within=at_least(1)).means("A reply's most tokens.")
    seed: int = Setting(42, REPLY).means("It is sent when the temperature is above 0.")
    body: str = Setting("{}", REPLY).means("More fields, in JSON. A null takes one of ours out.")
    key_variable: str = Setting(KEY_VARIABLE, Role.MACHINE).means("The variable with the key.")
    retries: int = Setting(5, Role.MACHINE, within=(0, 20)).means("With a growing wait.")
    timeout: float = Setting(120.0, Role.MACHINE, within=at_least(0.01)).means("In seconds.")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.key_variable != KEY_VARIABLE and self.key_variable not in os.environ:
            raise CdgError("--key-variable should be the name of a variable that is set")
        self.options()

    def options(self) -> dict[str, Any]:
        own = {"temperature": self.temperature, "max_tokens": self.label_truncate}
        try:
            fields = own | {"seed": self.seed if self.temperature else None} | json.loads(self.body)
        except (ValueError, TypeError) as error:
            raise CdgError('--body should be a JSON object, such as {"top_p": 0.9}') from error
        return {name: value for name, value in fields.items() if value is not None}


def is_prompted(name: str) -> bool:
    """Whether `name` is an instruct model's, and not that of a trained model's file."""
    path = Path(name).expanduser()
    if web_address(name) or (path / "config.json").is_file():
        return True
    is_local = path.parent.is_dir() or path.name == "model"
    return bool(re.fullmatch(r"[\w.-]+/[\w.-]+", name)) and not is_local


def read_flags(name: str, words: Sequence[str]) -> tuple[Any, Prompt]:
    """A prompted model's settings and its template. Nothing is loaded or contacted."""
    kind = ApiSettings if web_address(name) else Pretrained
    parser = refusing(ParlaiParser(add_parlai_args=False))
    parser.add_argument("--prompt", default=DEFAULT_PROMPT)
    add_flags(parser, kind, "The model")
    found, unknown = parser.parse_known_args(words)
    if unknown:  # its value is not shown, since it may be a key
        named = "".join(each.partition("=")[0] for each in unknown[:1] if each.startswith("--"))
        advice = f"; put a key in {KEY_VARIABLE}" if kind is ApiSettings else ""
        raise CdgError(f"a prompted model takes no {named or 'bare word'}{advice}")
    settings = kind.of(vars(found) | {"backbone": name, "turn_format": "chat"})
    if isinstance(settings, ApiSettings):
        _endpoint(name, settings)
    return settings, Prompt(found.prompt)


def open_source(opt: Opt, spec: str) -> Source:
    name, *words = words_of(spec)
    if not is_prompted(name):
        return Model(opt, spec)
    if web_address(name):
        return RemoteModel(spec, name, *read_flags(name, words))
    return LocalModel(spec, *read_flags(name, [*words, *["--no-cuda", "true"] * opt["no_cuda"]]))


def _endpoint(address: str, settings: ApiSettings) -> Endpoint:
    waiting = settings.timeout, settings.retries
    return Endpoint(address, settings.name, "--name", settings.key_variable, *waiting)


class _Prompted(Source):
    replier: Instructed

    def details(self, exam: Exam) -> dict[str, Any]:
        prompt = self.replier.prompt
        return {"prompt": {"template": prompt.template, "example": prompt(exam.task[0].request())}}


class RemoteModel(_Prompted):
    def __init__(self, spec: str, address: str, settings: ApiSettings, prompt: Prompt) -> None:
        self.spec, self.seed, self._endpoint = spec, settings.seed, _endpoint(address, settings)
        self.decoding = settings.options()
        self.replier = Instructed(prompt, Remote(self._endpoint, self.decoding))

    @cached_property
    def identity(self) -> str:  # type: ignore[override]
        """It may ask the API for its model's name."""
        served = self._endpoint.address, self._endpoint.model
        return digest([served, self.decoding, self.replier.prompt.template])

    def cache_key(self, batch_size: int) -> str:
        return self.identity  # replies that were paid for outlast a change to our code


class LocalModel(_Prompted):
    def __init__(self, spec: str, settings: Pretrained, prompt: Prompt) -> None:
        try:
            template, reason = ChatTemplate.load(settings.backbone), "it has no chat template"
        except CdgError as error:
            template, reason = None, str(error.__cause__).strip().partition("\n")[0]
        if not template:
            raise CdgError(
                f"--models {settings.backbone} should be a trained model's file, an address, or an "
                f"instruct model such as HuggingFaceTB/SmolLM2-360M-Instruct ({reason})"
            )
        model = load_model(settings := settings.resolved(is_training=False))
        assert isinstance(model, Generator)
        write = Writer(model, settings)
        self.speaker = Verbatim(model=model, settings=settings, schema=model.schema, write=write)
        self.spec, self.seed, self.replier = spec, settings.seed, Instructed(prompt, self.speaker)
        names = ["seed", *settings.names(Role.INPUT, Role.REPLY)]
        self.decoding = {flag(name): getattr(settings, name) for name in names}
        self.decoding |= settings.arithmetic(model)
        blocked = settings.beam_block_list_filename
        files = [model.fingerprint, template.source, blocked and path_digest(blocked)]
        self.identity = digest([vars(settings), self.decoding, files, prompt.template])
