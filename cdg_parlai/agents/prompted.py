"""The base for a method of one's own that turns attributes into embeddings."""

from typing import Any, ClassVar

from cdg_parlai.agents.generator import GeneratorAgent
from cdg_parlai.engine.backbones.backbone import Backbone
from cdg_parlai.methods.baselines.prompted import FullyTuned
from cdg_parlai.methods.dcg import Dcg
from cdg_parlai.methods.dcg_method import PromptedMethod
from cdg_parlai.methods.generator import Parts
from cdg_parlai.methods.method import Method
from cdg_parlai.methods.prompts import Conditioner, NoConditioner


class PromptedAgent(GeneratorAgent):
    """A subclass sets `NAME`, and overrides `conditioner`."""

    METHOD: ClassVar[type[Method]] = PromptedMethod
    LEARNING_RATE = 3e-3
    TUNES_BACKBONE: ClassVar[bool] = False

    settings: PromptedMethod

    def __init_subclass__(cls) -> None:
        cls.METHOD = FullyTuned if cls.TUNES_BACKBONE else PromptedMethod

    def conditioner(self, backbone: Backbone) -> Conditioner:
        return NoConditioner(self.vocabulary)

    def building(self) -> dict[str, Any]:
        def build(parts: Parts) -> Dcg:
            self.vocabulary = parts.vocabulary
            return self.settings.build(parts, self.conditioner(parts.backbone))

        return {"build": build}
