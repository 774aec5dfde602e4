"""Our agent as a contestant, with replies of given lengths."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from parlai.core.agents import create_agent_from_model_file
from parlai.utils import logging
from torch import Tensor

from cdg_parlai.engine import hardware
from cdg_parlai.engine.backbones.backbone import Stepper


class PacedAgent:
    def __init__(self, model: str, flags: dict[str, Any]) -> None:
        logging.set_log_level("ERROR")
        hardware.is_native = lambda dtype, device: True  # a precision that was asked for stands
        self.agent = create_agent_from_model_file(model, flags)
        self.lengths: Sequence[int] = ()
        start, end = self.agent.model.start, self.agent.vocabulary.end
        self.agent.model.start = lambda *asked: _Paced(start(*asked), self.lengths, end)


def batches(model: str, size: int, flags: dict[str, Any]) -> Callable[[Any], dict[str, float]]:
    paced = PacedAgent(model, flags)

    def reply(requests: list[dict[str, Any]]) -> dict[str, float]:
        paced.agent.reset_metrics()
        tokens = 0
        for at in range(0, len(requests), size):
            paced.lengths = [each["length"] for each in requests[at : at + size]]
            paced.agent.batch_respond([each["message"] for each in requests[at : at + size]])
            tokens += sum(each.value() + 1 for each in paced.agent._local_metrics["gen_n_toks"])
        return {"Tokens": tokens}

    return reply


class _Paced:
    """Makes the end token the best one at each prompt's length, and the worst before it."""

    def __init__(self, stepper: Stepper, lengths: Sequence[int], end: int) -> None:
        self._stepper, self._end = stepper, end
        self._left = torch.tensor(lengths, device=stepper.logits.device)

    @property
    def logits(self) -> Tensor:
        logits = self._stepper.logits
        logits[:, :, self._end] = ((self._left <= 1) * 2e4 - 1.5e4)[:, None]
        return logits

    def advance(self, prompts: Tensor, origins: Tensor, tokens: Tensor) -> None:
        self._left = self._left[prompts] - 1
        self._stepper.advance(prompts, origins, tokens)
