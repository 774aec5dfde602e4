"""Loading a backbone and its tokenizer from the Hugging Face hub or a folder."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
import transformers

from cdg_parlai.errors import CdgError
from cdg_parlai.modeling.backbone import Backbone
from cdg_parlai.modeling.families import as_transformer
from cdg_parlai.modeling.reading import Reading
from cdg_parlai.modeling.wrapped import WrappedModel

_EXAMPLES = "such as HuggingFaceTB/SmolLM2-135M or openai-community/gpt2"


def load_tokenizer(name: str) -> Any:
    _causal_config(name)
    return _tokenizer(name)


def load_reading(name: str, max_tokens: int) -> Reading:
    return Reading(_tokenizer(name), max_tokens)


def load_backbone(name: str, dtype: torch.dtype) -> tuple[Backbone, str]:
    """Return the frozen backbone, on the CPU, and the fingerprint of its weights."""
    _causal_config(name)
    model, identity = _frozen(transformers.AutoModelForCausalLM, name, torch.float32)
    backbone = as_transformer(model, dtype) or _wrap(name, model, dtype)
    return backbone.requires_grad_(False), identity


def load_encoder(name: str, dtype: torch.dtype) -> tuple[Any, str]:
    if _config(name).is_encoder_decoder:
        raise CdgError(f"{name} should be an encoder, such as distilbert/distilroberta-base")
    return _frozen(transformers.AutoModel, name, dtype)


def load_encoder_decoder(name: str, dtype: torch.dtype) -> tuple[Any, str]:
    if not _config(name).is_encoder_decoder:
        raise CdgError(f"{name} should be an encoder-decoder, such as google-t5/t5-small")
    return _frozen(transformers.AutoModelForSeq2SeqLM, name, dtype)


def load_text_classifier(name: str, dtype: torch.dtype) -> tuple[Any, str]:
    return _frozen(transformers.AutoModelForSequenceClassification, name, dtype)


def _frozen(kind: Any, name: str, dtype: torch.dtype) -> tuple[Any, str]:
    with _explaining_failure(name), _without_warnings():
        model, report = kind.from_pretrained(
            name, trust_remote_code=False, output_loading_info=True
        )
    missing = set(report["missing_keys"])  # transformers fills them with random numbers
    if getattr(model, "pooler", None) is not None:  # an encoder's, which we never read
        model.pooler = None
        missing = {key for key in missing if "pooler" not in key.split(".")}
    if missing:
        raise CdgError(f"the backbone {name} lacks the weight {min(missing)}")
    identity = fingerprint(model)
    return model.to(dtype).eval().requires_grad_(False), identity


def fingerprint(model: torch.nn.Module) -> str:
    """Identify weights by a sample of each matrix, whatever their names, order or folder."""
    samples = {
        str(weight.flatten()[:: max(1, weight.numel() // 64)].bfloat16().tolist())
        for weight in model.parameters()
        if weight.dim() == 2
    }
    return hashlib.sha256("".join(sorted(samples)).encode()).hexdigest()[:16]


def _wrap(name: str, model: Any, dtype: torch.dtype) -> Backbone:
    probe = torch.arange(4)[None]
    logits = model.get_output_embeddings()(model.base_model(probe).last_hidden_state)
    if not torch.allclose(logits, model(probe).logits, atol=1e-3):
        raise CdgError(
            f"--backbone {name} rescales or caps its logits, which is not supported; "
            f"choose a model {_EXAMPLES}"
        )
    return WrappedModel(model, dtype)


def _tokenizer(name: str) -> Any:
    with _explaining_failure(name):
        return transformers.AutoTokenizer.from_pretrained(name, trust_remote_code=False)


def _config(name: str) -> Any:
    with _explaining_failure(name):
        return transformers.AutoConfig.from_pretrained(name, trust_remote_code=False)


def _causal_config(name: str) -> Any:
    config = _config(name)
    kinds = config.architectures or [config.model_type]
    if not any(kind.endswith(("ForCausalLM", "LMHeadModel")) for kind in kinds):
        raise CdgError(
            f"--backbone {name} is a {kinds[0]}; it should be a causal language model, {_EXAMPLES}"
        )
    return config


@contextmanager
def _explaining_failure(name: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # the hub, safetensors and tokenizers share no narrower class
        reason = str(error).strip().partition("\n")[0]
        raise CdgError(
            f"cannot load the backbone {name}. Pass --backbone a Hugging Face model that this "
            f"machine can download, or a folder that holds a copy. ({reason})"
        ) from error


@contextmanager
def _without_warnings() -> Iterator[None]:
    """transformers warns at length of unused weights. We check for the missing ones."""
    level = transformers.logging.get_verbosity()
    transformers.logging.set_verbosity_error()
    try:
        yield
    finally:
        transformers.logging.set_verbosity(level)
