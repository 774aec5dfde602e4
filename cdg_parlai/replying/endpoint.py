"""A model behind an OpenAI-compatible API. Its key is in the environment, and is never shown."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple
from urllib.parse import urlsplit

import requests
from requests.adapters import HTTPAdapter, Retry

from cdg_parlai.core.errors import CdgError

AT_ONCE = 8
_PASSING = (408, 409, 429, 500, 502, 503, 504, 529)
_BACKOFF_SECONDS = 1.0  # it doubles with each retry
_SECRET_LENGTH = 12  # a shorter key is a placeholder, and may well be a word


class EndpointError(CdgError):
    """The API gave no reply."""


class Completion(NamedTuple):
    text: str
    is_cut: bool


@dataclass
class Endpoint:
    """name: the model's name there, which `name_flag` gives. An API with one model needs none."""

    address: str
    name: str
    name_flag: str
    key_variable: str
    seconds: float
    retries: int = 0

    def __post_init__(self) -> None:
        self.address = self.address.rstrip("/").removesuffix("/chat/completions")
        if "@" in (parts := urlsplit(self.address)).netloc or parts.query:
            raise CdgError(
                f"an address may hold no password and no query; put the key in {self.key_variable}"
            )
        if not (self._key.isascii() and self._key.isprintable()):
            raise CdgError(f"{self.key_variable} should hold the key alone, on one line")

    @cached_property
    def model(self) -> str:
        if self.name:
            return self.name
        try:
            names = [each["id"] for each in self._call("GET", "models")["data"]]
        except (LookupError, TypeError) as error:
            raise self._failure(f"it lists no models; name one with {self.name_flag}") from error
        if len(names) != 1:
            raise EndpointError(
                f"{self.address} serves {len(names)} models; choose one with {self.name_flag}"
            )
        return names[0]

    def complete(self, messages: Sequence[Mapping[str, str]], **options: Any) -> Completion:
        body = {"model": self.model, "messages": messages, **options}
        answer = self._call("POST", "chat/completions", body)
        try:
            choice = answer["choices"][0]
            text, is_cut = (
                choice["message"]["content"].strip(),
                choice.get("finish_reason") == "length",
            )
        except (LookupError, TypeError, AttributeError) as error:
            raise self._failure("its answer holds no reply") from error
        return Completion(self._hidden(text) if len(self._key) >= _SECRET_LENGTH else text, is_cut)

    @property
    def _key(self) -> str:
        return os.environ.get(self.key_variable, "").strip()

    def _call(self, method: str, path: str, body: Any = None) -> Any:
        headers = {"Authorization": f"Bearer {self._key}"} if self._key else {}
        retry = Retry(
            self.retries,
            allowed_methods=None,
            status_forcelist=_PASSING,
            backoff_factor=_BACKOFF_SECONDS,
            raise_on_status=False,
        )
        with requests.Session() as session:
            session.mount(self.address, HTTPAdapter(max_retries=retry))
            try:
                response = session.request(
                    method,
                    f"{self.address}/{path}",
                    json=body,
                    headers=headers,
                    timeout=self.seconds,
                )
            except requests.RequestException as error:
                raise self._failure(f"it does not answer ({type(error).__name__})") from None
        if response.status_code in (401, 403):  # such an answer may quote a part of the key
            raise self._failure(f"it refuses the key in {self.key_variable}")
        if not response.ok:
            said = " ".join(self._hidden(response.text).split())[:200]
            raise self._failure(f"it answers with status {response.status_code}: {said}")
        try:
            return response.json()
        except ValueError:
            raise self._failure("its answer is not JSON; most addresses end in /v1") from None

    def _hidden(self, text: str) -> str:
        return text.replace(self._key, "[key]") if self._key else text

    def _failure(self, reason: str) -> EndpointError:
        return EndpointError(f"no reply from {self.address}: {reason}")
