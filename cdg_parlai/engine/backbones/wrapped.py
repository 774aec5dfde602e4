"""Any other transformers causal model as a backbone. It reads each path as a row of its own."""

import inspect
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from cdg_parlai.engine.backbones.backbone import Backbone, Reader
from cdg_parlai.engine.layout import Layout, Segment

_UNSTATED_WINDOW = 2048


class WrappedModel(Backbone):
    def __init__(self, model: Any, dtype: torch.dtype) -> None:
        window = getattr(model.config, "max_position_embeddings", _UNSTATED_WINDOW)
        super().__init__(model.get_input_embeddings(), model.get_output_embeddings(), window, dtype)
        self.body = model.base_model.to(dtype)
        self._takes_positions = "position_ids" in inspect.signature(self.body.forward).parameters

    def train(self, mode: bool = True) -> "WrappedModel":
        return super().train(False)  # dropout stays off, as in our own forward pass

    def read(self, layout: Layout, wanted: Sequence[int]) -> Tensor:
        paths = [layout.path(leaf) for leaf in layout.leaves]
        rows = pad_sequence([layout.embeddings[path] for path in paths], batch_first=True)
        # Padding is on the right, where no real token sees it.
        hidden = self.body(inputs_embeds=rows.to(self.dtype), use_cache=False).last_hidden_state
        row_of = {token: row for row, path in enumerate(paths) for token in path}
        return hidden[[row_of[token] for token in wanted], layout.positions[list(wanted)]].float()

    def start(self, prompts: Sequence[Sequence[Segment]]) -> Reader:
        return _RowReader(self, prompts)

    def forward(self, embeddings: Tensor, mask: Tensor, cache: Any) -> tuple[Tensor, Any]:
        """Continue left-padded rows. Returns each row's last hidden state, and the cache."""
        positions = (mask.cumsum(1) - 1).clamp(min=0)[:, -embeddings.shape[1] :]
        output = self.body(
            inputs_embeds=embeddings.to(self.dtype),
            attention_mask=mask,
            past_key_values=cache,
            use_cache=True,
            **({"position_ids": positions} if self._takes_positions else {}),
        )
        return output.last_hidden_state[:, -1].float(), output.past_key_values


class _RowReader(Reader):
    def __init__(self, model: WrappedModel, prompts: Sequence[Sequence[Segment]]) -> None:
        rows = [torch.cat([s.embeddings for s in leaf.lineage()]) for p in prompts for leaf in p]
        self._model = model
        self._mask = _pad_left([row.new_ones(len(row), dtype=torch.long) for row in rows])
        hidden, self._cache = model(_pad_left(rows), self._mask, None)
        super().__init__(model, hidden.unflatten(0, (len(prompts), -1)))

    def read(self, prompts: Tensor, origins: Tensor, tokens: Tensor) -> Tensor:
        model = self._model
        rows = (prompts[:, None] * self.hidden.shape[1] + origins).flatten()
        self._mask = torch.nn.functional.pad(self._mask[rows], (0, 1), value=1)
        embeddings = model.embed(tokens.reshape(-1, 1))
        hidden, self._cache = model(embeddings, self._mask, _select_rows(self._cache, rows))
        return hidden


@torch.no_grad()
def steps_as_it_reads(model: WrappedModel) -> bool:
    """Whether two cached steps, on rows that are padded and then swapped, equal a whole pass."""
    short, long = (Segment(model.embed(range(5, 5 + size))) for size in (2, 5))
    tokens = torch.tensor([[3, 4]])
    try:
        reader = model.start([[short, long]])
        reader.advance(torch.tensor([0]), torch.tensor([[1, 0]]), tokens)
        reader.advance(torch.tensor([0]), torch.tensor([[0, 1]]), tokens)
    except (AttributeError, TypeError, ValueError, IndexError, RuntimeError):  # another cache
        return False
    layout = Layout(leaves := [long.then(model.embed([3, 3])), short.then(model.embed([4, 4]))])
    whole = model.read(layout, [layout.last(leaf) for leaf in leaves])
    return bool((reader.hidden[0] - whole).norm() <= 1e-3 * whole.norm())


def _pad_left(rows: list[Tensor]) -> Tensor:
    return pad_sequence(rows, batch_first=True, padding_side="left")


def _select_rows(cache: Any, rows: Tensor) -> Any:
    if isinstance(cache, tuple):  # transformers 4.35 has no cache classes
        return tuple(tuple(states[rows] for states in layer) for layer in cache)
    cache.reorder_cache(rows)
    return cache
