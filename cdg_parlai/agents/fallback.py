"""The `fallback` agent: answer from the knowledge, or say that it does not know."""

from typing import Any, ClassVar

from cdg_parlai.agents.generator import GeneratorAgent
from cdg_parlai.methods.fallback_method import FallbackMethod


class FallbackAgent(GeneratorAgent):
    METHOD = FallbackMethod
    TRAINING: ClassVar[dict[str, Any]] = {"validation_metric": "verdict_loss"}
