"""MAE: a frozen encoder-decoder with two soft prompts says whether a reply has an attribute.

The encoder reads [prompt; reply], and the decoder [prompt; value; template; mask].
"""

from collections.abc import Iterator, Sequence
from itertools import chain, cycle, islice
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence

from cdg_parlai.core.attributes import Value
from cdg_parlai.engine.backbones import t5
from cdg_parlai.engine.layout import Layout, Segment
from cdg_parlai.engine.text.reading import Reading, by_length
from cdg_parlai.methods.method import Tuned

TEMPLATES = {
    "controls": "The {} controls the response",
    "related": "The response is related to the {}",
    "about": "The response is about the {}",
}
_PROMPTS = (  # what the encoder's and the decoder's prompts start from
    "Which emotion, intent or personal facts does the speaker express?",
    "The speaker of this message expresses:",
)
_TREE = 12  # claims, since attention within a tree grows as its square


class Claim(NamedTuple):
    """That reply number `reply` has this value of an attribute."""

    reply: int
    name: str
    value: Value


# Claims and their (claims, tokens, width), from the state that predicts a value's first token.
_States = Iterator[tuple[list[Claim], Tensor]]


class _Answer(NamedTuple):
    log_odds: Tensor  # of "yes" against "no"
    log_probs: Tensor  # of the value's tokens


class Mae(Tuned):
    """With `value_evidence`, "yes" also gains what the reply adds to the value's likelihood.

    by_sentence: free text is then asked about a sentence at a time, and the best one counts.
    """

    def __init__(
        self,
        model: Any,
        reading: Reading,
        prompt_length: int,
        template: str,
        value_evidence: bool,
        by_sentence: bool,
    ) -> None:
        super().__init__()
        self.model, self.reading, self.template = model, reading, template
        self.value_evidence, self.by_sentence = value_evidence, by_sentence and value_evidence
        self.reads_trees = t5.is_supported(model.config)
        self.head = _take_head(model)
        self._no_yes = [reading.words(word)[-1] for word in ("no", "yes")]
        words = model.get_input_embeddings().weight.float()
        # In units of the embeddings' spread, so that one learning rate suits T5 and BART.
        self._unit = words.std().item()
        starts = [list(islice(cycle(reading.words(text)), prompt_length)) for text in _PROMPTS]
        drawn = words[torch.tensor(starts, dtype=torch.long)] / self._unit
        self.prompts = nn.Parameter(drawn, requires_grad=prompt_length > 0)

    def forward(self, replies: Sequence[Sequence[int]], claims: Sequence[Claim]) -> Tensor:
        """Each claim's log-odds of "yes" against "no"."""
        if not self.value_evidence:
            found = self._ask(replies, claims)
            return torch.stack([found[claim].log_odds for claim in claims])
        parts = list(map(self._parts, claims))
        asked = [each for own in parts for each in own]
        priors = {each: each._replace(reply=len(replies)) for each in asked}  # of an empty reply
        found = self._ask([*replies, self.reading.encode("")], [*asked, *priors.values()])

        def score(claim: Claim) -> Tensor:
            gains = found[claim].log_probs - found[priors[claim]].log_probs
            # A reply in its own words makes a sentence's key words likelier, and the rest less so.
            evidence = gains.relu().norm() if self._is_split(claim) else gains.sum()
            return found[claim].log_odds + evidence

        return torch.stack([torch.stack(list(map(score, own))).max() for own in parts])

    def _is_split(self, claim: Claim) -> bool:
        return self.by_sentence and not isinstance(claim.value, str)

    def _parts(self, claim: Claim) -> list[Claim]:
        sentences = claim.value if self._is_split(claim) else ()
        return [claim._replace(value=(each,)) for each in sentences] or [claim]

    def _ask(
        self, replies: Sequence[Sequence[int]], claims: Sequence[Claim]
    ) -> dict[Claim, _Answer]:
        answers: dict[Claim, _Answer] = {}
        read = self._read_as_trees if self.reads_trees else self._read_as_rows
        for part, hidden in read(replies, list(dict.fromkeys(claims))):
            results = map(_Answer, self._log_odds(hidden, part), self._log_probs(hidden, part))
            answers.update(zip(part, results, strict=True))
        return answers

    def _read_as_trees(self, replies: Sequence[Sequence[int]], claims: list[Claim]) -> _States:
        """A reply's claims hang from one copy of the decoder's prompt."""
        dtype, device = self._embed([]).dtype, self.prompts.device
        before_reply, before_claims = (self.prompts * self._unit).to(dtype)
        root = Segment(torch.cat([self._embed([self._start_token]), before_claims]))
        leaves = {claim: root.then(self._embed(self.question(claim))) for claim in claims}
        by_reply = [[each for each in claims if each.reply == at] for at in range(len(replies))]
        groups = [own[at : at + _TREE] for own in by_reply for at in range(0, len(own), _TREE)]
        layouts = [Layout(map(leaves.__getitem__, group)) for group in groups]
        sources = [torch.cat([before_reply, self._embed(reply)]) for reply in replies]
        targets = [(group[0].reply, own) for group, own in zip(groups, layouts, strict=True)]
        found = zip(groups, layouts, t5.read(self.model, sources, targets), strict=True)
        states = [
            hidden[torch.tensor(layout.path(leaves[claim])[root.length - 1 :], device=device)]
            for group, layout, hidden in found
            for claim in group
        ]
        yield list(chain(*groups)), pad_sequence(states, batch_first=True)

    def _read_as_rows(self, replies: Sequence[Sequence[int]], claims: list[Claim]) -> _States:
        """A reply is encoded once for all of its claims, which are decoded by like length."""
        embeddings, mask = self._prompted(0, replies)
        encoded = self.model.get_encoder()(inputs_embeds=embeddings, attention_mask=mask)[0]
        lengths = [self.prompts.shape[1] + len(self.question(claim)) for claim in claims]
        for batch in by_length(lengths, len(lengths) * max(lengths)):
            part = [claims[index] for index in batch]
            owners = [claim.reply for claim in part]
            yield part, self._decode(encoded[owners], mask[owners], part)

    def _decode(self, encoded: Tensor, mask: Tensor, claims: Sequence[Claim]) -> Tensor:
        questions, lengths = self._prompted(1, [self.question(claim) for claim in claims])
        start = self._embed(lengths.new_full((len(claims), 1), self._start_token))
        return self.model(
            encoder_outputs=(encoded,),
            attention_mask=mask,
            decoder_inputs_embeds=torch.cat([start, questions], dim=1),
            use_cache=False,
        ).logits[:, self.prompts.shape[1] :]

    def _log_odds(self, hidden: Tensor, claims: Sequence[Claim]) -> Tensor:
        at_mask = hidden[range(len(claims)), [len(self.question(claim)) for claim in claims]]
        weight, bias = self.head.weight[self._no_yes], self.head.bias[self._no_yes]
        no, yes = nn.functional.linear(at_mask, weight, bias).float().unbind(dim=1)
        return yes - no

    def _log_probs(self, hidden: Tensor, claims: Sequence[Claim]) -> Sequence[Tensor]:
        tokens, mask = self.reading.padded([self._value(claim) for claim in claims], hidden.device)
        rows, columns = mask.nonzero(as_tuple=True)
        logits = self.head(hidden[rows, columns]).float()
        losses = nn.functional.cross_entropy(logits, tokens[rows, columns], reduction="none")
        return (-losses).split(mask.sum(dim=1).tolist())

    def _value(self, claim: Claim) -> list[int]:
        text = claim.value if isinstance(claim.value, str) else " ".join(claim.value)
        return self.reading.words(text)

    def question(self, claim: Claim) -> list[int]:
        template = self.reading.words(self.template.format(claim.name))
        return [*self._value(claim), *template, self.reading.mask]

    @property
    def _start_token(self) -> int:
        return self.model.config.decoder_start_token_id

    def _prompted(self, side: int, rows: Sequence[Sequence[int]]) -> tuple[Tensor, Tensor]:
        tokens, mask = self.reading.padded(rows, self.prompts.device)
        words = self._embed(tokens)
        prompt = (self.prompts[side] * self._unit).to(words.dtype).expand(len(rows), -1, -1)
        mask = nn.functional.pad(mask, (prompt.shape[1], 0), value=1)
        return torch.cat([prompt, words], dim=1), mask

    def _embed(self, tokens: Sequence[int] | Tensor) -> Tensor:
        index = torch.as_tensor(tokens, dtype=torch.long, device=self.prompts.device)
        return self.model.get_input_embeddings()(index)


def _take_head(model: Any) -> nn.Linear:
    """Make the model stop before its head, which on every token would cost as much as the rest."""
    weight = model.get_output_embeddings().weight
    bias = getattr(model, "final_logits_bias", weight.new_zeros(1, len(weight)))  # BART's
    head = nn.Linear(1, 1)
    head.weight, head.bias = weight, nn.Parameter(bias[0], requires_grad=False)
    model.set_output_embeddings(nn.Identity())
    model.final_logits_bias = bias.new_zeros(1, 1)
    return head
