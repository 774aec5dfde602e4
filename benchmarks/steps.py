"""The training contestants. Each adds the gradient of the same loss; none imports ParlAI."""

from collections.abc import Callable
from importlib import import_module
from typing import Any

import torch
from torch import Tensor

from benchmarks import plain_reference
from cdg_parlai.engine.backbones.causal import load_backbone, load_tokenizer
from cdg_parlai.engine.backbones.products import PackedProduct, Product, Projection
from cdg_parlai.engine.hardware import DTYPES
from cdg_parlai.engine.text.vocabulary import Vocabulary
from cdg_parlai.methods.dcg import Dcg, Objective, disentanglement_loss
from cdg_parlai.methods.generator import Turn
from cdg_parlai.methods.prompts import SharedMlp, task_prompt

Step = Callable[[list[dict[str, Any]]], dict[str, float]]

ATTRIBUTE_TOKENS, TASK_TOKENS, TOKENS_PER_PASS = 6, 44, 2048


def ours(backbone: str, device: str, precision: str, prefix: bool) -> Step:
    dcg = _dcg(backbone, device, precision, prefix)
    dcg.backbone.pack()  # as the agent does
    products: list[int] = []  # multiply-adds, forward; the backward pass has as many
    for module in dcg.modules():
        if isinstance(module, Projection):
            module.register_forward_hook(lambda m, x, _: products.append(len(x[0]) * _size(m)))

    def step(batch: list[dict[str, Any]]) -> dict[str, float]:
        turns, loss = [Turn(**each) for each in batch], 0.0
        scored = sum(len(turn.reply) * (1 + len(turn.pseudo)) for turn in turns)
        products[:] = [scored * dcg.backbone.head.numel()]
        for part in dcg.passes(turns, TOKENS_PER_PASS):
            part.loss.backward()
            loss += part.loss.item()
        return {"Loss": loss, "GFLOP": 4 * sum(products) / 1e9}

    return step


def plain(backbone: str, device: str, precision: str) -> Step:
    dcg, model = _prompts_and_model(backbone, device, precision)
    return lambda batch: {
        "Loss": plain_reference.backward(model, dcg, [Turn(**each) for each in batch])
    }


def peft(backbone: str, device: str, precision: str) -> Step:
    """PEFT at its best: an example's rows together, no padding, and the reply's logits alone."""
    library = import_module("peft")
    dcg, model = _prompts_and_model(backbone, device, precision)
    config = library.PromptTuningConfig(
        task_type="CAUSAL_LM", num_virtual_tokens=ATTRIBUTE_TOKENS + TASK_TOKENS
    )
    tuned = library.get_peft_model(model, config).eval()
    encoder, own_prompt = tuned.prompt_encoder["default"], tuned.get_prompt
    encoder.embedding.weight.data[ATTRIBUTE_TOKENS:] = dcg.task_prompt.data

    def loss_of(turn: Turn, turns: int, tokens: int) -> Tensor:
        combinations = [turn.attributes, *turn.pseudo]
        attributes = torch.stack([dcg.conditioner(dcg.backbone, each) for each in combinations])
        rows = torch.tensor([[*turn.history, *turn.reply]] * len(combinations), device=device)
        # PEFT has no prompt that depends on the example, so ours replaces the start of its own.
        tuned.get_prompt = lambda **asked: torch.cat(
            [attributes, own_prompt(**asked)[:, ATTRIBUTE_TOKENS:]], dim=1
        )
        logits = tuned(rows[:, :-1], logits_to_keep=len(turn.reply), use_cache=False).logits
        targets = rows[:, -len(turn.reply) :, None]
        likelihoods = logits.float().log_softmax(dim=2).gather(2, targets).sum(dim=(1, 2))
        alpha = dcg.objective.alpha
        language = -likelihoods[0] / tokens
        return alpha * disentanglement_loss(likelihoods) / turns + (1 - alpha) * language

    def step(batch: list[dict[str, Any]]) -> dict[str, float]:
        turns, total = [Turn(**each) for each in batch], 0.0
        for turn in turns:
            loss = loss_of(turn, len(turns), sum(len(each.reply) for each in turns))
            loss.backward()
            total += loss.item()
        return {"Loss": total}

    return step


def ceiling(backbone: str, device: str, precision: str) -> Step:
    size, repeats = (8192, 100) if device == "cuda" else (2048, 20)
    matrix = torch.randn(size, size, device=device, dtype=DTYPES[precision])
    is_packed = PackedProduct.suits(matrix.device, matrix.dtype)
    multiply: Product = PackedProduct() if is_packed else torch.nn.functional.linear

    @torch.no_grad()
    def step(_: object) -> dict[str, float]:
        for _ in range(repeats):
            multiply(matrix, matrix, None)
        return {"GFLOP": repeats * 2 * size**3 / 1e9}

    return step


def _dcg(name: str, device: str, precision: str, prefix: bool) -> Dcg:
    vocabulary = Vocabulary(load_tokenizer(name), "eos")
    backbone, _ = load_backbone(name, DTYPES[precision])
    torch.manual_seed(0)
    conditioner = SharedMlp(vocabulary, ATTRIBUTE_TOKENS, backbone.width, hidden=400)
    prompt = task_prompt(backbone, vocabulary, TASK_TOKENS, from_words=False)
    return Dcg(backbone, vocabulary, conditioner, prompt, prefix, Objective()).to(device)


def _prompts_and_model(name: str, device: str, precision: str) -> tuple[Dcg, Any]:
    """Our prompts, with nothing of our backbone but its embeddings, and transformers' model."""
    dcg = _dcg(name, device, precision, prefix=True)
    for weight in (dcg.backbone.head, *dcg.backbone.parameters()):
        if weight is not dcg.backbone.embedding.weight:
            weight.data = weight.new_empty(0)
    model = import_module("transformers").AutoModelForCausalLM.from_pretrained(name)
    return dcg, model.to(device, DTYPES[precision]).eval().requires_grad_(False)


def _size(projection: Projection) -> int:
    return projection.in_features * projection.out_features
