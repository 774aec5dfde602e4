"""Putting a model's stages together."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from cdg_parlai.core.errors import CdgError
from cdg_parlai.methods.baselines.end_to_end import EndToEnd
from cdg_parlai.methods.catalogue import load_model, open_model
from cdg_parlai.methods.fallback import Controlled
from cdg_parlai.methods.fallback_method import FallbackMethod
from cdg_parlai.methods.generator import Generator, GeneratorMethod
from cdg_parlai.methods.grounded import GroundedMethod
from cdg_parlai.replying.answer import Answerer, Preempt, Read
from cdg_parlai.replying.control_tokens import ControlTokens
from cdg_parlai.replying.grounding import EndToEndSpeaker, Grounder, Retriever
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


def assemble(model: Generator, settings: GeneratorMethod, is_training: bool = False) -> Speaker:
    """Training scores the model itself, so it gets the paper's stages."""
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
        parts["retriever"] = open_library(settings.knowledge_file, settings)
    if isinstance(model, EndToEnd):
        return EndToEndSpeaker(**parts)
    assert isinstance(model, Controlled)
    tokens = ControlTokens(model, write)
    parts |= {"read": tokens.read, "word": tokens.word}
    if isinstance(settings, FallbackMethod) and not is_training:
        if (settings.verdict, settings.wording) != ("control_token", "unchecked"):
            from cdg_parlai.replying.assembly import stages

            parts |= stages(tokens, _searcher(settings), settings)
        if settings.pins_file or settings.contact:
            parts["preempt"] = _pinning(settings, parts["read"])
        if settings.style_model:
            style = Style.load(settings.style_model, model, settings)
            parts |= {"checks": [style], "schema": style.schema}
    return Answerer(**parts)


def with_documents(speaker: Grounder, name: str) -> Grounder:
    """It then answers from other documents, and has their pins."""
    settings = speaker.settings
    assert isinstance(settings, GroundedMethod)
    speaker = replace(speaker, retriever=open_library(name, settings))
    if not (isinstance(speaker, Answerer) and isinstance(settings, FallbackMethod)):
        return speaker
    moved = replace(settings, knowledge_file=name, pins=None)
    return replace(speaker, preempt=_pinning(moved, speaker.read))


def open_library(name: str, settings: GroundedMethod) -> Retriever:
    from cdg_parlai.retrieval.live import LiveLibrary

    return LiveLibrary(name, partial(_searcher(settings).open, "--knowledge-file", name))


def _pinning(settings: FallbackMethod, read: Read) -> Preempt:
    from cdg_parlai.replying.assembly import pinning

    return pinning(_searcher(settings), read, settings)


def _searcher(settings: GroundedMethod) -> Any:
    from cdg_parlai.retrieval.searcher import shared  # its libraries would slow every start

    models = settings.embedding_model, settings.reranking_model
    return shared(*models, settings.device, settings.reads_in_int8)
