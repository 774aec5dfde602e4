"""Which pretrained models our own forward pass can run, and where their weights go."""

import math
from collections.abc import Mapping
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from cdg_parlai.engine.backbones.cached import Heads
from cdg_parlai.engine.backbones.products import Projection
from cdg_parlai.engine.backbones.transformer import HeadNorm, Sublayer, Transformer

Config = dict[str, Any]  # a config.json; a missing key has transformers' default
Weights = Mapping[str, Tensor]

_LIKE_LLAMA = (["LlamaForCausalLM"], ["Qwen2ForCausalLM"], ["Qwen3ForCausalLM"])


def is_supported(config: Config) -> bool:
    if config.get("architectures") == ["GPT2LMHeadModel"]:
        return (
            config.get("activation_function", "gelu_new") in ("gelu_new", "gelu_pytorch_tanh")
            and config.get("scale_attn_weights", True)
            and not config.get("scale_attn_by_inverse_layer_idx")
        )
    return (
        config.get("architectures") in _LIKE_LLAMA
        and config.get("hidden_act", "silu") == "silu"
        and _rotary_settings(config).get("rope_type") in ("default", "llama3")
        and not config.get("use_sliding_window")
        and "quantization_config" not in config
    )


def is_qwen_or_llama_3(config: Config) -> bool:
    is_qwen = config.get("model_type", "").startswith("qwen")
    return is_qwen or _rotary_settings(config).get("rope_type") == "llama3"


def as_transformer(config: Config, weights: Weights, dtype: torch.dtype) -> Transformer:
    """Raises KeyError for a weight or a setting that is missing."""
    bare = {k.removeprefix("transformer.").removeprefix("model."): w for k, w in weights.items()}
    return (_gpt2 if config["model_type"] == "gpt2" else _llama)(config, bare, dtype)


def _rotary_settings(config: Config) -> Config:
    plain = {"rope_type": "default", "rope_theta": config.get("rope_theta", 10_000)}
    own = config.get("rope_parameters") or config.get("rope_scaling")
    return {"rope_theta": plain["rope_theta"]} | own if own else plain


def _rotary_frequencies(config: Config, width: int) -> Tensor:
    rotary, half = _rotary_settings(config), width // 2
    frequencies = float(rotary["rope_theta"]) ** -(torch.arange(half) / half)
    if rotary["rope_type"] != "llama3":
        return frequencies
    # Llama 3 slows the waves that were too long for its first window, and blends those between.
    turns = frequencies * rotary["original_max_position_embeddings"] / (2 * math.pi)
    low, high = rotary["low_freq_factor"], rotary["high_freq_factor"]
    kept = ((turns - low) / (high - low)).clamp(0, 1)
    return frequencies * (kept + (1 - kept) / rotary["factor"])


def _gpt2(config: Config, weights: Weights, dtype: torch.dtype) -> Transformer:
    def norm(name: str) -> nn.Module:
        module = nn.LayerNorm(config["n_embd"], config.get("layer_norm_epsilon", 1e-5))
        module.load_state_dict({key: weights[f"{name}.{key}"] for key in ("weight", "bias")})
        return module

    def projection(name: str) -> Projection:
        return Projection(weights[f"{name}.weight"].T, weights[f"{name}.bias"], dtype)

    def layer(at: str) -> tuple[Sublayer, Sublayer]:
        attention = map(projection, (f"{at}.attn.c_attn", f"{at}.attn.c_proj"))
        mlp = map(projection, (f"{at}.mlp.c_fc", f"{at}.mlp.c_proj"))
        return Sublayer(norm(f"{at}.ln_1"), *attention), Sublayer(norm(f"{at}.ln_2"), *mlp)

    embedding = nn.Embedding.from_pretrained(weights["wte.weight"].float())
    return Transformer(
        embedding=embedding,
        position_embedding=nn.Embedding.from_pretrained(weights["wpe.weight"].float()),
        layers=[layer(f"h.{depth}") for depth in range(config["n_layer"])],
        final_norm=norm("ln_f"),
        head=_head(embedding, weights, config.get("tie_word_embeddings", True)),
        heads=Heads(config["n_head"], config["n_head"], config["n_embd"] // config["n_head"]),
        activation=partial(nn.functional.gelu, approximate="tanh"),
        window=config["n_positions"],
        dtype=dtype,
    )


def _llama(config: Config, weights: Weights, dtype: torch.dtype) -> Transformer:
    """Also Qwen, whose second version has biases and whose third has norms within its heads."""
    epsilon, queries = config.get("rms_norm_eps", 1e-6), config["num_attention_heads"]
    width = config.get("head_dim") or config["hidden_size"] // queries
    heads = Heads(queries, config.get("num_key_value_heads") or queries, width)

    def norm(name: str) -> nn.Module:
        module = nn.RMSNorm(config["hidden_size"], epsilon)
        module.load_state_dict({"weight": weights[f"{name}.weight"]})
        return module

    def stacked(at: str, *kinds: str) -> Projection:
        """One matrix product in place of several on the same input."""
        weight = torch.cat([weights[f"{at}.{kind}_proj.weight"] for kind in kinds])
        biases = [weights[key] for kind in kinds if (key := f"{at}.{kind}_proj.bias") in weights]
        return Projection(weight, torch.cat(biases) if biases else None, dtype)

    def layer(at: str) -> tuple[Sublayer, Sublayer]:
        attention = stacked(f"{at}.self_attn", *"qkv"), stacked(f"{at}.self_attn", "o")
        mlp = stacked(f"{at}.mlp", "gate", "up"), stacked(f"{at}.mlp", "down")
        return (
            Sublayer(norm(f"{at}.input_layernorm"), *attention),
            Sublayer(norm(f"{at}.post_attention_layernorm"), *mlp),
        )

    def head_norm(at: str) -> HeadNorm:
        query, key = (weights[f"{at}.self_attn.{kind}_norm.weight"] for kind in "qk")
        return HeadNorm(query, key, heads, epsilon)

    layers = [f"layers.{depth}" for depth in range(config["num_hidden_layers"])]
    embedding = nn.Embedding.from_pretrained(weights["embed_tokens.weight"].float())
    return Transformer(
        embedding=embedding,
        rotary_frequencies=_rotary_frequencies(config, width),
        layers=list(map(layer, layers)),
        head_norms=list(map(head_norm, layers)) if config["model_type"] == "qwen3" else (),
        final_norm=norm("norm"),
        head=_head(embedding, weights, config.get("tie_word_embeddings", False)),
        heads=heads,
        activation=_gated_silu,
        window=config.get("max_position_embeddings", 2048),
        dtype=dtype,
    )


def _head(embedding: nn.Embedding, weights: Weights, is_tied: bool) -> nn.Linear:
    head = nn.Linear(embedding.embedding_dim, embedding.num_embeddings, bias=False, device="meta")
    head.weight = embedding.weight if is_tied else nn.Parameter(weights["lm_head.weight"].float())
    return head


def _gated_silu(gate_and_input: Tensor) -> Tensor:
    gate, gated = gate_and_input.chunk(2, dim=-1)
    return nn.functional.silu(gate) * gated
