"""MAE: a frozen encoder-decoder with two soft prompts says whether a reply has an attribute.

The encoder reads [prompt; reply], and the decoder [prompt; value; template; mask].
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from cdg_parlai.attributes import Value
from cdg_parlai.modeling.reading import Reading
from cdg_parlai.modeling.tuned import Tuned

TEMPLATES = {
    "controls": "The {} controls the response",
    "related": "The response is related to the {}",
    "about": "The response is about the {}",
}
_COMMON_TOKENS = 5000  # prompts start as a draw from these


class Claim(NamedTuple):
    """That reply number `reply` has this value of an attribute."""

    reply: int
    name: str
    value: Value


class Mae(Tuned):
    def __init__(self, model: Any, reading: Reading, prompt_length: int, template: str) -> None:
        super().__init__()
        self.model, self.reading, self.template = model, reading, template
        _keep_outputs(model, [reading.words(word)[-1] for word in ("no", "yes")])
        words = model.get_input_embeddings().weight[:_COMMON_TOKENS].float()
        # In units of the embeddings' spread, so that one learning rate suits T5 and BART.
        self._unit = words.std().item()
        drawn = words[torch.randint(len(words), (2, prompt_length))] / self._unit
        self.prompts = nn.Parameter(drawn, requires_grad=prompt_length > 0)

    def forward(self, replies: Sequence[Sequence[int]], claims: Sequence[Claim]) -> Tensor:
        """Each claim's log-odds of "yes" against "no". A reply is encoded once for all of its."""
        embeddings, mask = self._prompted(0, replies)
        encoded = self.model.get_encoder()(inputs_embeds=embeddings, attention_mask=mask)[0]
        owners = [claim.reply for claim in claims]
        questions, lengths = self._prompted(1, [self.question(claim) for claim in claims])
        start = self._embed(lengths.new_full((len(claims), 1), self._start_token))
        logits = self.model(
            encoder_outputs=(encoded[owners],),
            attention_mask=mask[owners],
            decoder_inputs_embeds=torch.cat([start, questions], dim=1),
            use_cache=False,
        ).logits
        no, yes = logits[range(len(claims)), lengths.sum(dim=1)].float().unbind(dim=1)
        return yes - no

    def question(self, claim: Claim) -> list[int]:
        value = claim.value if isinstance(claim.value, str) else " ".join(claim.value)
        template = self.reading.words(self.template.format(claim.name))
        return [*self.reading.words(value), *template, self.reading.mask]

    @property
    def _start_token(self) -> int:
        return self.model.config.decoder_start_token_id

    def _prompted(self, side: int, rows: Sequence[Sequence[int]]) -> tuple[Tensor, Tensor]:
        tokens, mask = self.reading.padded(rows, self.prompts.device)
        words = self._embed(tokens)
        prompt = (self.prompts[side] * self._unit).to(words.dtype).expand(len(rows), -1, -1)
        mask = nn.functional.pad(mask, (prompt.shape[1], 0), value=1)
        return torch.cat([prompt, words], dim=1), mask

    def _embed(self, tokens: Tensor) -> Tensor:
        return self.model.get_input_embeddings()(tokens)


def _keep_outputs(model: Any, tokens: list[int]) -> None:
    """Cut the model's head down to `tokens`: the rest would cost as much as the decoder."""
    head = nn.Linear(1, len(tokens), bias=False)
    head.weight = nn.Parameter(model.get_output_embeddings().weight[tokens], requires_grad=False)
    model.set_output_embeddings(head)
    if hasattr(model, "final_logits_bias"):  # BART
        model.final_logits_bias = model.final_logits_bias[:, tokens]
