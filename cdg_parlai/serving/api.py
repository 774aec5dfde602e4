"""The Python API: load a model, and get replies, verdicts and scores."""

from collections.abc import Mapping
from pathlib import Path
from threading import Lock
from typing import Any

from parlai.core.agents import create_agent
from parlai.core.params import ParlaiParser
from parlai.utils import logging

from cdg_parlai.compat.models import check_model_file
from cdg_parlai.core.attributes import normalise
from cdg_parlai.core.errors import CdgError
from cdg_parlai.core.exchange import History, Reply, Request
from cdg_parlai.methods.judge import Judge
from cdg_parlai.replying.speaker import Speaker


class Model:
    """A trained model. It keeps no conversation, and threads take turns at it."""

    def __init__(self, core: Speaker | Judge, name: str) -> None:
        self._core, self._name, self._lock = core, name, Lock()

    @property
    def attributes(self) -> dict[str, list[str] | None]:
        """Each attribute's values, or None where it is free text."""
        return dict(self._core.schema.values)

    def reply(
        self,
        history: History,
        attributes: Mapping[str, Any] | None = None,
        knowledge: str | None = None,
    ) -> Reply:
        if not isinstance(self._core, Speaker):
            raise CdgError(f"a reply needs a dcg or fallback model, and this is a {self._name}")
        with self._lock:
            return self._core.reply([Request.of(history, attributes, knowledge)])[0]

    def verdict(self, history: History, knowledge: str | None = None) -> Reply:
        """Whether the knowledge can answer, without the cost of writing a text."""
        if not (isinstance(self._core, Speaker) and (silent := self._core.settings.silent())):
            raise CdgError(f"a verdict needs a fallback model, and this is a {self._name}")
        with self._lock:
            return self._core.reply([Request.of(history, None, knowledge)], silent)[0]

    def score(self, text: str, attributes: Mapping[str, Any]) -> dict[str, float]:
        """For each of `attributes`, the probability that `text` has it."""
        if not isinstance(self._core, Judge):
            raise CdgError(f"a score needs a mae or classifier, and this is a {self._name}")
        with self._lock:
            return self._core.assess([(text, normalise(attributes))])[0]["scores"]


def load(model_file: str | Path, **flags: Any) -> Model:
    """`flags` are the command line's, with underscores: `guidance=2`, `knowledge_file="help"`."""
    flags = {"datatype": "test", "loglevel": "warn"} | flags
    parser = ParlaiParser(add_model_args=True)
    check_model_file(str(model_file), flags.get("datapath") or parser.parse_args([])["datapath"])
    settings = {name: str(v) if isinstance(v, Path) else v for name, v in flags.items()}
    try:
        opt = parser.parse_kwargs(model_file=str(model_file), **settings)
    except KeyError as error:
        raise CdgError(f"{model_file} has no flag {error}") from error
    logging.set_log_level(opt["loglevel"].upper())  # only ParlAI's scripts do it
    agent = create_agent(opt)
    return Model(getattr(agent, "replier", agent.model), agent.NAME)
