"""The `dcg` agent: disentangled controllable generation."""

from functools import cached_property

from cdg_parlai.agents.generator import GeneratorAgent
from cdg_parlai.methods.combinations import PseudoCombinations
from cdg_parlai.methods.dcg_method import DcgMethod
from cdg_parlai.methods.generator import Turn


class DcgAgent(GeneratorAgent):
    METHOD, LEARNING_RATE = DcgMethod, 1.5e-3

    settings: DcgMethod

    def prepare_for_training(self, turns: list[Turn]) -> list[Turn]:
        return [self.settings.contrasted(each, self._pool, self.random_for(each)) for each in turns]

    @cached_property
    def _pool(self) -> PseudoCombinations:
        return self.settings.pool(self.combinations)
