"""Loading a causal backbone and its tokenizer.

Importing transformers takes as long as all the rest of a start. So the families that our own
forward pass runs are read straight from their files, and only other models go through it.
"""

import json
from importlib import import_module
from types import ModuleType

import safetensors.torch
import tokenizers
import torch

from cdg_parlai.core.errors import CdgError
from cdg_parlai.engine.backbones.backbone import Backbone
from cdg_parlai.engine.backbones.families import (
    Config,
    as_transformer,
    is_qwen_or_llama_3,
    is_supported,
)
from cdg_parlai.engine.backbones.hub import explaining_failure, find_file, fingerprint
from cdg_parlai.engine.text.chat import ChatTemplate
from cdg_parlai.engine.text.vocabulary import REVISION, ChatVocabulary, Tokenizer, Vocabulary


def natural_turn_format(name: str) -> str:
    if "dialogpt" in name.lower():
        return "eos"
    template = ChatTemplate.load(name)
    return "chat" if template and template.is_instruct(load_tokenizer(name).backend) else "speakers"


def load_vocabulary(
    name: str, turn_format: str, system_message: str = "", revision: int = REVISION
) -> Vocabulary:
    if turn_format != "chat":
        return Vocabulary(load_tokenizer(name), turn_format, revision)
    if not (template := ChatTemplate.load(name)):
        raise CdgError(f"--backbone {name} has no chat template; use --turn-format speakers")
    return ChatVocabulary(load_tokenizer(name), template, system_message)


def load_tokenizer(name: str) -> Tokenizer:
    with explaining_failure(name):
        config = _supported_config(name)
        # Only their tokenizers know which of the config's tokens start and end a text.
        is_plain = isinstance(config.get("eos_token_id"), int) and not is_qwen_or_llama_3(config)
        if is_plain and (file := find_file(name, "tokenizer.json")):
            backend = tokenizers.Tokenizer.from_file(str(file))
            return Tokenizer(backend, config.get("bos_token_id"), config["eos_token_id"])
    return _through_transformers().load_causal_tokenizer(name)


def load_backbone(name: str, dtype: torch.dtype, revision: int = REVISION) -> tuple[Backbone, str]:
    """Return the frozen backbone, on the CPU, and the fingerprint of its weights."""
    with explaining_failure(name):
        config = _supported_config(name)
        if revision < 3 and is_qwen_or_llama_3(config):
            config = {}  # the trained weights are named and shaped for transformers' layers
        file = find_file(name, "model.safetensors") if config else None
        weights = safetensors.torch.load_file(file) if file else None
    if not config:
        return _through_transformers().load_wrapped(name, dtype)
    weights = weights or _through_transformers().load_causal(name)[0].state_dict()
    try:
        backbone = as_transformer(config, weights, dtype)
    except KeyError as error:
        raise CdgError(f"the backbone {name} lacks {error}") from error
    return backbone.requires_grad_(False), fingerprint(weights.values())


def _supported_config(name: str) -> Config:
    """The model's settings, or none if our own forward pass cannot run it."""
    file = find_file(name, "config.json")
    config = json.loads(file.read_bytes()) if file else {}
    return config if is_supported(config) else {}


def _through_transformers() -> ModuleType:
    return import_module("cdg_parlai.engine.backbones.pretrained")
