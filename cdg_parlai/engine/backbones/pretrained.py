"""Loading models and their tokenizers through transformers."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import tokenizers
import torch
import transformers

from cdg_parlai.core.errors import CdgError
from cdg_parlai.engine.backbones.backbone import Backbone
from cdg_parlai.engine.backbones.hub import explaining_failure, find_file, fingerprint
from cdg_parlai.engine.backbones.wrapped import WrappedModel, steps_as_it_reads
from cdg_parlai.engine.text.reading import Reading
from cdg_parlai.engine.text.vocabulary import Tokenizer

_EXAMPLES = "such as HuggingFaceTB/SmolLM2-135M or openai-community/gpt2"


def load_causal_tokenizer(name: str) -> Tokenizer:
    _check_causal(name)
    tokenizer = _tokenizer(name)
    return Tokenizer(tokenizer.backend_tokenizer, tokenizer.bos_token_id, tokenizer.eos_token_id)


def load_causal(name: str) -> tuple[Any, str]:
    _check_causal(name)
    return _frozen(transformers.AutoModelForCausalLM, name, torch.float32)


def load_wrapped(name: str, dtype: torch.dtype) -> tuple[Backbone, str]:
    model, identity = load_causal(name)
    probe = torch.arange(4)[None]
    logits = model.get_output_embeddings()(model.base_model(probe).last_hidden_state)
    if not torch.allclose(logits, model(probe).logits, atol=1e-3):
        raise CdgError(
            f"--backbone {name} rescales or caps its logits, which is not supported; "
            f"choose a model {_EXAMPLES}"
        )
    if not steps_as_it_reads(WrappedModel(model, torch.float32)):
        raise CdgError(
            f"--backbone {name} gives other results a token at a time than in one pass, so it "
            f"cannot write replies here; choose a model {_EXAMPLES}"
        )
    return WrappedModel(model, dtype), identity


def load_reading(name: str, max_tokens: int, flag: str = "--backbone") -> Reading:
    return Reading(_tokenizer(name, flag), max_tokens)


def load_encoder(name: str, dtype: torch.dtype, flag: str = "--backbone") -> tuple[Any, str]:
    if _config(name, flag).is_encoder_decoder:
        raise CdgError(f"{name} should be an encoder, such as distilbert/distilroberta-base")
    return _frozen(transformers.AutoModel, name, dtype, flag)


def load_encoder_decoder(name: str, dtype: torch.dtype) -> tuple[Any, str]:
    if not _config(name).is_encoder_decoder:
        raise CdgError(f"{name} should be an encoder-decoder, such as google-t5/t5-small")
    return _frozen(transformers.AutoModelForSeq2SeqLM, name, dtype)


def load_text_classifier(
    name: str, dtype: torch.dtype, flag: str = "--backbone"
) -> tuple[Any, str]:
    return _frozen(transformers.AutoModelForSequenceClassification, name, dtype, flag)


def _frozen(kind: Any, name: str, dtype: torch.dtype, flag: str = "--backbone") -> tuple[Any, str]:
    with explaining_failure(name, flag), _without_warnings():
        model, report = kind.from_pretrained(
            name, trust_remote_code=False, output_loading_info=True
        )
    missing = set(report["missing_keys"])  # transformers fills them with random numbers
    if kind is transformers.AutoModel and getattr(model, "pooler", None) is not None:
        # A bare encoder's is never read, and is often not stored. A classifier needs its own.
        model.pooler = None
        missing = {key for key in missing if "pooler" not in key.split(".")}
    if missing:
        raise CdgError(f"{flag} {name} lacks the weight {min(missing)}")
    identity = fingerprint(model.parameters())
    return model.to(dtype).eval().requires_grad_(False), identity


def _tokenizer(name: str, flag: str = "--backbone") -> Any:
    with explaining_failure(name, flag):
        own = _for_old_tokenizers(name) if tokenizers.__version__.startswith("0.15.") else {}
        return transformers.AutoTokenizer.from_pretrained(name, trust_remote_code=False, **own)


def _for_old_tokenizers(name: str) -> dict[str, Any]:
    """The version that ParlAI's pins allow needs a field that newer files leave out."""

    def completed(part: dict[str, Any]) -> dict[str, Any]:
        if part.get("type") == "Metaspace":
            part.setdefault("add_prefix_space", part.get("prepend_scheme") != "never")
        return part

    if not (file := find_file(name, "tokenizer.json")):
        return {}
    content = json.dumps(json.loads(file.read_bytes(), object_hook=completed))
    return {"tokenizer_object": tokenizers.Tokenizer.from_str(content)}


def _config(name: str, flag: str = "--backbone") -> Any:
    with explaining_failure(name, flag):
        return transformers.AutoConfig.from_pretrained(name, trust_remote_code=False)


def _check_causal(name: str) -> None:
    config = _config(name)
    kinds = config.architectures or [config.model_type]
    if not any(kind.endswith(("ForCausalLM", "LMHeadModel")) for kind in kinds):
        raise CdgError(
            f"--backbone {name} is a {kinds[0]}; it should be a causal language model, {_EXAMPLES}"
        )


@contextmanager
def _without_warnings() -> Iterator[None]:
    """transformers warns at length of unused weights. We check for the missing ones."""
    level = transformers.logging.get_verbosity()
    transformers.logging.set_verbosity_error()
    try:
        yield
    finally:
        transformers.logging.set_verbosity(level)
