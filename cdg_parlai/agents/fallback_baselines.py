"""The two systems that the fallback paper compares itself with."""

from collections.abc import Sequence
from typing import Any

from torch import Tensor

from cdg_parlai.agents.fallback import FallbackAgent
from cdg_parlai.agents.generator import GeneratorAgent
from cdg_parlai.methods.baselines.end_to_end import EndToEndMethod
from cdg_parlai.methods.baselines.pipeline import Pipeline, PipelineMethod


class FallbackE2eAgent(GeneratorAgent):
    METHOD = EndToEndMethod


class FallbackPipelineAgent(GeneratorAgent):
    METHOD, TRAINING = PipelineMethod, FallbackAgent.TRAINING

    model: Pipeline
    settings: PipelineMethod

    def parameter_groups(self, params: Sequence[Tensor]) -> list[dict[str, Any]]:
        judging, share = (
            set(self.model.classifier.parameters()),
            self.settings.classifier_rate_share,
        )
        return [
            {"params": [each for each in params if each not in judging]},
            {"params": [each for each in params if each in judging], "rate_share": share},
        ]
