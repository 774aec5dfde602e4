"""DCG's training step written plainly on transformers' own model.

Every combination of every example is a row of its own, padded to the batch's longest,
and every logit is computed. The tests hold the fast path to this, and the benchmark times it.
"""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from cdg_parlai.core.attributes import Attributes
from cdg_parlai.methods.dcg import Dcg
from cdg_parlai.methods.generator import Turn


def context(model: Any, dcg: Dcg, turn: Turn, attributes: Attributes) -> tuple[Tensor, int]:
    """The embeddings before the reply, and where the history begins in them."""
    start, history, cue = (
        _embed(model, tokens) for tokens in (dcg.vocabulary.start, turn.history, dcg.vocabulary.cue)
    )
    prompt = dcg.conditioner(dcg.backbone, attributes)
    if dcg.prefix:
        before, after = [start, prompt, dcg.task_prompt], [cue]
    else:
        before, after = [start, dcg.task_prompt], [prompt, cue]
    return torch.cat([*before, history, *after]), sum(map(len, before))


def backward(model: Any, dcg: Dcg, turns: Sequence[Turn]) -> float:
    """Add the batch's gradient to the prompts, an example at a time, and return its loss."""
    objective = dcg.objective
    longest = max(len(row) for turn in turns for row, _ in _rows(model, dcg, turn))
    tokens = sum(len(t.reply) + (len(t.history) - 1) * objective.on_history for t in turns)
    total = 0.0
    for turn in turns:
        rows = _rows(model, dcg, turn)
        padded = [torch.nn.functional.pad(row, (0, 0, 0, longest - len(row))) for row, _ in rows]
        logits = model(inputs_embeds=torch.stack(padded).to(model.dtype), use_cache=False).logits

        targets = torch.full((len(rows), longest), -100, device=logits.device)
        in_reply = torch.zeros_like(targets, dtype=torch.bool)
        for index, (row, history_start) in enumerate(rows):
            reply = slice(len(row) - len(turn.reply) - 1, len(row) - 1)
            targets[index, reply], in_reply[index, reply] = torch.tensor(turn.reply), True
            if objective.on_history:
                history = slice(history_start, history_start + len(turn.history) - 1)
                targets[index, history] = torch.tensor(turn.history[1:])
        losses = torch.nn.functional.cross_entropy(
            logits.flatten(0, 1).float(), targets.flatten(), reduction="none"
        ).view_as(targets)

        likelihoods = -(losses * in_reply).sum(dim=1)
        if objective.length_normalised:
            likelihoods = likelihoods / len(turn.reply)
        disentanglement = likelihoods.logsumexp(dim=0) - likelihoods[0]
        language = losses[0].sum() / tokens
        loss = objective.alpha * disentanglement / len(turns) + (1 - objective.alpha) * language
        loss.backward()
        total += loss.item()
    return total


def _rows(model: Any, dcg: Dcg, turn: Turn) -> list[tuple[Tensor, int]]:
    contexts = [context(model, dcg, turn, each) for each in [turn.attributes, *turn.pseudo]]
    return [(torch.cat([before, _embed(model, turn.reply)]), start) for before, start in contexts]


def _embed(model: Any, tokens: Sequence[int]) -> Tensor:
    ids = torch.tensor(tokens, dtype=torch.long, device=model.device)
    return model.get_input_embeddings()(ids).float()
