"""The DCG paper's baselines."""

from typing import Any, ClassVar

import torch
from parlai.core.torch_agent import Batch

from cdg_parlai.agents.generator import GeneratorAgent
from cdg_parlai.methods.baselines import prompted
from cdg_parlai.methods.baselines.cocon import Cocon, CoconMethod
from cdg_parlai.methods.baselines.fudge import FudgeMethod
from cdg_parlai.methods.baselines.pplm import PplmMethod

_PROMPT_RATE, _FULL_RATE = 3e-3, 2e-4
_PREDICTING = {"validation_metric": "predictor_loss", "skip_generation": True}


class PretrainedAgent(GeneratorAgent):
    """Training changes nothing. It only writes a model's files, as a report needs."""

    METHOD, LEARNING_RATE = prompted.Pretrained, _PROMPT_RATE
    TRAINING: ClassVar[dict[str, Any]] = GeneratorAgent.TRAINING | {"max_train_steps": 1}

    @torch.no_grad()
    def train_step(self, batch: Batch) -> None:
        self.learn(batch)


class FinetuneAgent(GeneratorAgent):
    METHOD, LEARNING_RATE = prompted.Finetune, _FULL_RATE


class CtrlAgent(GeneratorAgent):
    METHOD, LEARNING_RATE = prompted.Ctrl, _FULL_RATE


class PromptTuningAgent(GeneratorAgent):
    METHOD, LEARNING_RATE = prompted.PromptTuning, _PROMPT_RATE


class CatPromptAgent(GeneratorAgent):
    METHOD, LEARNING_RATE = prompted.CatPrompt, _PROMPT_RATE


class FudgeAgent(GeneratorAgent):
    METHOD, TRAINING = FudgeMethod, _PREDICTING


class PplmAgent(GeneratorAgent):
    METHOD, TRAINING = PplmMethod, _PREDICTING


class CoconAgent(GeneratorAgent):
    METHOD, TRAINING = CoconMethod, _PREDICTING | {"validation_metric": "reconstruction_loss"}

    model: Cocon
    settings: CoconMethod

    def learn(self, batch: Batch) -> None:
        self.model.learns_cycle = self._number_training_updates >= self.settings.cocon_cycle_start
        super().learn(batch)
