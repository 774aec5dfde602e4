"""Putting a model's stages together."""

from pathlib import Path
from typing import Any

from cdg_parlai.core.errors import CdgError
from cdg_parlai.methods.baselines.end_to_end import EndToEnd
from cdg_parlai.methods.catalogue import load_model, open_model
from cdg_parlai.methods.fallback import Controlled
from cdg_parlai.methods.fallback_method import FallbackMethod
from cdg_parlai.methods.generator import Generator, GeneratorMethod
from cdg_parlai.methods.grounded import GroundedMethod
from cdg_parlai.replying.answer import Answerer, ControlTokens
from cdg_parlai.replying.grounding import EndToEndSpeaker, Retriever
from cdg_parlai.replying.speaker import Speaker
from cdg_parlai.replying.steer import Steerer
from cdg_parlai.replying.style import Style
from cdg_parlai.replying.writer import Writer


def load_replier(path: str | Path, **given: Any) -> Speaker:
    """From a saved model, under the settings `given`."""
    settings, checkpoint = open_model(path, **given)
    if not isinstance(settings, GeneratorMethod):
        raise CdgError(f"a reply needs a dcg or fallback model, and {path} is a {settings.NAME}")
    model = load_model(settings, checkpoint, str(path))
    assert isinstance(model, Generator)
    return assemble(model, settings)


def assemble(model: Generator, settings: GeneratorMethod) -> Speaker:
    write = Writer(model, settings)
    parts: dict[str, Any] = {
        "model": model,
        "settings": settings,
        "schema": model.schema,
        "write": write,
    }
    if not isinstance(settings, GroundedMethod):
        return Steerer(**parts)
    if settings.knowledge_file:
        parts["retriever"] = open_library(settings.knowledge_file)
    if isinstance(model, EndToEnd):
        return EndToEndSpeaker(**parts)
    if isinstance(settings, FallbackMethod) and settings.style_model:
        style = Style.load(settings.style_model, model, settings)
        parts |= {"checks": [style], "schema": style.steerer.schema}
    assert isinstance(model, Controlled)
    tokens = ControlTokens(model, write)
    return Answerer(**parts, read=tokens.read, word=tokens.word)


def open_library(name: str) -> Retriever:
    from cdg_parlai.retrieval.library import Library  # its libraries would slow every start

    return Library("--knowledge-file", name)
