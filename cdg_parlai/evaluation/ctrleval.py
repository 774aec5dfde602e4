"""CTRLEval's attribute relevance (Ke et al., 2022): a pretrained model fills in a masked word."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import torch
from torch import Tensor

from cdg_parlai.core.attributes import Value
from cdg_parlai.core.errors import CdgError
from cdg_parlai.engine.backbones import pretrained
from cdg_parlai.engine.hardware import choose_device
from cdg_parlai.engine.text.reading import Reading
from cdg_parlai.evaluation.measure import Measure, Score
from cdg_parlai.evaluation.replies import Question, Reply

_MAX_TOKENS = 480
_MASK = "_"
# For an attribute: the patterns that follow a reply, and the word that stands for each value.
_EVALUATORS = {
    "emotion": (
        ("I feel so _.", "The speaker sounds _.", "She said this, feeling _.", "He was very _."),
        {"anger": "angry", "disgust": "disgusted", "fear": "afraid", "happiness": "happy"}
        | {"sadness": "sad", "surprise": "surprised"},
    ),
    "act": (
        ("That was a _.", "This sentence is a _.", "It was just a _.", "She ignored the _."),
        {"commissive": "promise", "directive": "request", "inform": "statement"}
        | {"question": "question"},
    ),
}
# Any other value is claimed outright, a sentence at a time.
_CLAIMS = ("{} It is _.", "So, {} That is _.")
_TRUTH = ("true", "false")


class CtrlEval(Measure):
    """The value's share of the words' probability, with each pattern weighted by their total."""

    @cached_property
    def _loaded(self) -> tuple[Any, str, Reading]:
        name = self.opt["ctrleval_model"]
        model, fingerprint = pretrained.load_encoder_decoder(name, torch.float32)
        if model.config.model_type != "t5":
            raise CdgError(f"--ctrleval-model {name} should be a T5, such as google-t5/t5-small")
        device = choose_device(not self.opt.get("no_cuda"))
        return model.to(device), fingerprint, pretrained.load_reading(name, _MAX_TOKENS)

    @cached_property
    def signature(self) -> str:
        return f"ctrleval:{self._loaded[1][:12]}"

    def names(self, question: Question) -> list[str]:
        return [f"{name}_ctrleval" for name in question.attributes]

    def compute(self, replies: Sequence[Reply]) -> list[list[Score]]:
        return [
            [Score(self._relevance(reply.text, *each)) for each in reply.question.combination]
            for reply in replies
        ]

    def _relevance(self, text: str, name: str, value: Value) -> float:
        patterns, words = _EVALUATORS.get(name, ((), {}))
        if isinstance(value, str) and value.lower() in words:
            shares = self._shares(text, [p.partition(_MASK) for p in patterns], [*words.values()])
            return float(shares[list(words).index(value.lower())])
        claims = [f"the {name} is {value}."] if isinstance(value, str) else value
        asked = ([p.format(claim).rpartition(_MASK) for p in _CLAIMS] for claim in claims)
        return max(float(self._shares(text, each, _TRUTH)[0]) for each in asked)

    @torch.no_grad()
    def _shares(self, text: str, patterns: Sequence[Sequence[str]], words: Sequence[str]) -> Tensor:
        model, _, reading = self._loaded
        reply = reading.encode(text, framed=False)
        rows = [
            [*reply, *reading.words(before), reading.mask, *reading.encode(after)]
            for before, _, after in patterns
        ]
        tokens, mask = reading.padded(rows, model.device)
        opening = tokens.new_tensor([model.config.decoder_start_token_id, reading.mask])
        output = model(tokens, attention_mask=mask, decoder_input_ids=opening.repeat(len(rows), 1))
        totals = output.logits[:, -1].softmax(dim=1)[:, [reading.words(w)[0] for w in words]].sum(0)
        return totals / totals.sum()
