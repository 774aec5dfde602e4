"""Which transformers models our own forward pass can run, and where their weights go."""

from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from cdg_parlai.modeling.transformer import Heads, Sublayer, Transformer


def as_transformer(model: Any, dtype: torch.dtype) -> Transformer | None:
    """Rebuild a transformers causal model, unless it has a feature that `Transformer` lacks."""
    config = model.config
    if config.model_type == "gpt2" and _is_plain_gpt2(config):
        return _from_gpt2(model, dtype)
    if config.model_type == "llama" and _is_plain_llama(config):
        return _from_llama(model, dtype)
    return None


def _is_plain_gpt2(config: Any) -> bool:
    return (
        config.activation_function in ("gelu_new", "gelu_pytorch_tanh")
        and config.scale_attn_weights
        and not config.scale_attn_by_inverse_layer_idx
    )


def _is_plain_llama(config: Any) -> bool:
    rotary = _rotary_settings(config)
    return config.hidden_act == "silu" and rotary.get("rope_type", rotary.get("type")) == "default"


def _rotary_settings(config: Any) -> dict[str, Any]:
    if hasattr(config, "rope_parameters"):  # transformers 5
        return config.rope_parameters
    return config.rope_scaling or {"rope_type": "default", "rope_theta": config.rope_theta}


def _from_gpt2(model: Any, dtype: torch.dtype) -> Transformer:
    def sublayer(norm: nn.Module, *convolutions: Any) -> Sublayer:
        return Sublayer(norm, *(_linear(conv.weight.T, conv.bias) for conv in convolutions))

    config, body = model.config, model.transformer
    return Transformer(
        embedding=body.wte,
        position_embedding=body.wpe,
        layers=[
            (
                sublayer(layer.ln_1, layer.attn.c_attn, layer.attn.c_proj),
                sublayer(layer.ln_2, layer.mlp.c_fc, layer.mlp.c_proj),
            )
            for layer in body.h
        ],
        final_norm=body.ln_f,
        head=model.lm_head,
        heads=Heads(config.n_head, config.n_head, config.n_embd // config.n_head),
        activation=partial(nn.functional.gelu, approximate="tanh"),
        window=config.n_positions,
        dtype=dtype,
    )


def _from_llama(model: Any, dtype: torch.dtype) -> Transformer:
    def sublayer(norm: nn.Module, widen: list[nn.Linear], narrow: nn.Linear) -> Sublayer:
        return Sublayer(norm, _stacked(widen), _stacked([narrow]))

    def layer(block: Any) -> tuple[Sublayer, Sublayer]:
        attention, mlp = block.self_attn, block.mlp
        qkv = [attention.q_proj, attention.k_proj, attention.v_proj]
        return (
            sublayer(block.input_layernorm, qkv, attention.o_proj),
            sublayer(block.post_attention_layernorm, [mlp.gate_proj, mlp.up_proj], mlp.down_proj),
        )

    config, body = model.config, model.model
    head_width = body.layers[0].self_attn.head_dim
    return Transformer(
        embedding=body.embed_tokens,
        rotary_base=float(_rotary_settings(config)["rope_theta"]),
        layers=[layer(block) for block in body.layers],
        final_norm=body.norm,
        head=model.lm_head,
        heads=Heads(config.num_attention_heads, config.num_key_value_heads, head_width),
        activation=_gated_silu,
        window=config.max_position_embeddings,
        dtype=dtype,
    )


def _gated_silu(gate_and_input: Tensor) -> Tensor:
    gate, gated = gate_and_input.chunk(2, dim=-1)
    return nn.functional.silu(gate) * gated


def _stacked(linears: list[nn.Linear]) -> nn.Linear:
    """One matrix product in place of several on the same input."""
    bias = None if linears[0].bias is None else torch.cat([linear.bias for linear in linears])
    return _linear(torch.cat([linear.weight for linear in linears]), bias)


def _linear(weight: Tensor, bias: Tensor | None) -> nn.Linear:
    linear = nn.Linear(weight.shape[1], weight.shape[0], bias=False, device="meta")
    linear.weight = nn.Parameter(weight.detach().contiguous())
    if bias is not None:
        linear.bias = nn.Parameter(bias.detach())
    return linear
