"""The base for a method of one's own that starts from a plain backbone."""

from dataclasses import replace
from functools import cached_property
from typing import ClassVar

from cdg_parlai.agents.generator import GeneratorAgent
from cdg_parlai.methods.baselines.prompted import FullyTuned
from cdg_parlai.methods.combinations import PseudoCombinations
from cdg_parlai.methods.dcg import Dcg
from cdg_parlai.methods.dcg_method import PromptedMethod
from cdg_parlai.methods.generator import Turn
from cdg_parlai.methods.method import Method


class PromptedAgent(GeneratorAgent):
    """A subclass sets `NAME`, and overrides `conditioner`."""

    METHOD: ClassVar[type[Method]] = PromptedMethod
    LEARNING_RATE = 3e-3
    TUNES_BACKBONE: ClassVar[bool] = False

    model: Dcg

    def __init_subclass__(cls) -> None:
        cls.METHOD = FullyTuned if cls.TUNES_BACKBONE else PromptedMethod

    def prepare_for_training(self, turns: list[Turn]) -> list[Turn]:
        rivals = self.model.extra_loss.RIVALS if self.model.extra_loss else 0
        return [
            replace(each, pseudo=self._rivals.draw(each.attributes, rivals, self.random_for(each)))
            for each in turns
        ]

    @cached_property
    def _rivals(self) -> PseudoCombinations:
        return PseudoCombinations(self.combinations, allow_unseen=True, change_one=True)
