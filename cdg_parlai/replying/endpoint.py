"""A model behind an OpenAI-compatible API."""

import logging
import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import requests

from cdg_parlai.core.errors import CdgError

KEY_VARIABLE = "CDG_WORDING_API_KEY"

_SECONDS, _AT_ONCE = 20, 8
_FAILURES = (requests.RequestException, LookupError, TypeError, AttributeError)


class Endpoint:
    """name: the model's name there. Without one, the API should serve a single model."""

    def __init__(self, address: str, name: str, system_message: str) -> None:
        self._address = address.rstrip("/").removesuffix("/chat/completions")
        self._system = {"role": "system", "content": system_message}
        self._name = name or self._only_model()

    def __call__(self, chats: Sequence[Sequence[str]]) -> list[str]:
        """Each chat's next turn, or nothing where the API fails or stops short."""
        with ThreadPoolExecutor(_AT_ONCE) as pool:
            return list(pool.map(self._complete, chats))

    def _complete(self, chat: Sequence[str]) -> str:
        turns = [{"role": ("user", "assistant")[at % 2], "content": t} for at, t in enumerate(chat)]
        body = {"model": self._name, "messages": [self._system, *turns]}
        try:
            choice = self._call("POST", "chat/completions", body)["choices"][0]
            return choice["message"]["content"].strip() * (choice.get("finish_reason") != "length")
        except _FAILURES as error:
            notice = f"--wording-model failed, so the evidence is sent as it is ({error})"
            logging.getLogger(__name__).warning(notice)
            return ""

    def _only_model(self) -> str:
        try:
            names = [each["id"] for each in self._call("GET", "models")["data"]]
        except _FAILURES as error:
            raise CdgError(
                f"--wording-model {self._address} lists no models ({error}); check the address "
                f"and {KEY_VARIABLE}, or name the model with --wording-name"
            ) from error
        if len(names) != 1:
            raise CdgError(
                f"{self._address} serves {len(names)} models; choose one with --wording-name"
            )
        return names[0]

    def _call(self, method: str, path: str, body: Any = None) -> Any:
        key = os.environ.get(KEY_VARIABLE, "").strip()
        headers = {"Authorization": f"Bearer {key}"} if key else {}
        address = f"{self._address}/{path}"
        response = requests.request(method, address, json=body, headers=headers, timeout=_SECONDS)
        response.raise_for_status()
        return response.json()
