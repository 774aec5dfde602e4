"""Sampling several replies, and choosing one by the model's own likelihoods.

No judge takes part, so it works for any attributes, and every judge is free to score the result.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeVar

import torch
from torch import Tensor

from cdg_parlai.core.settings import REPLY, Setting
from cdg_parlai.engine.decoding.decoder import DecodingSettings
from cdg_parlai.methods.dcg import Dcg
from cdg_parlai.methods.generator import Turn
from cdg_parlai.methods.guidance import rivals

_Settings = TypeVar("_Settings", bound="ChoosingSettings")

# Per token. Beyond it a reply gains by repeating the history, and no longer by answering it.
_MOST_FIT = 0.8
_FIT_WEIGHT, _FLUENCY_WEIGHT = 2.0, 1.5


@dataclass(frozen=True)
class ChoosingSettings(DecodingSettings):
    candidates: int = Setting(1, REPLY, kept=True, within=(1, 64)).means(
        "Sample this many replies, and send the one that best shows the attributes and fits "
        "the chat. It takes the place of --beam-size."
    )

    def idle(self, given: Mapping[str, Any]) -> list[str]:
        return DecodingSettings.idle(self.sampling() if self.candidates > 1 else self, given)

    def sampling(self: _Settings) -> _Settings:
        """The search that writes the candidates."""
        inference = "nucleus" if self.inference == "nucleus" else "topk"
        return replace(self, inference=inference, beam_size=self.candidates)


def merit(model: Dcg, turn: Turn, replies: Sequence[Sequence[int]], max_tokens: int) -> Tensor:
    """For each whole reply: how surely it shows the attributes, fits the history and reads well."""
    gold, lengths = turn.attributes, torch.tensor(list(map(len, replies)))
    groups = [rivals(gold, name, model.schema) for name in gold]
    others = [replace(turn, attributes=each) for group in groups for each in group]
    found = model.likelihoods([turn, replace(turn, history=()), *others], replies, max_tokens)
    own, without_history, *rivalling = found.split([1, 1, *map(len, groups)])
    control = sum(torch.cat([own, each]).log_softmax(dim=0)[0] for each in rivalling)
    fit = ((own - without_history)[0] / lengths).clamp(max=_MOST_FIT)
    return control + _FIT_WEIGHT * fit + _FLUENCY_WEIGHT * own[0] / lengths
