"""The DCG paper's baselines that differ only in what they are shown and in what they train."""

from dataclasses import dataclass

from cdg_parlai.core.attributes import Schema
from cdg_parlai.core.errors import CdgError
from cdg_parlai.core.settings import Role, at_least, check_range, setting
from cdg_parlai.engine.backbones.backbone import Backbone
from cdg_parlai.engine.text.vocabulary import Vocabulary
from cdg_parlai.methods.dcg_method import PromptedMethod, TaskPromptSettings
from cdg_parlai.methods.prompts import Conditioner, NoConditioner, PlainText, ValuePrompts


@dataclass(frozen=True)
class Pretrained(PromptedMethod):
    NAME, LEARNS_ATTRIBUTES = "pretrained", False

    attribute_text: bool = setting(
        False,
        Role.WEIGHTS,
        "Give the attributes as a line of plain text. The paper leaves them out.",
    )

    def conditioner(self, backbone: Backbone, vocabulary: Vocabulary, _: Schema) -> Conditioner:
        return (PlainText if self.attribute_text else NoConditioner)(vocabulary)


@dataclass(frozen=True)
class FullyTuned(PromptedMethod):
    @property
    def tunes_backbone(self) -> bool:
        return True


class Finetune(FullyTuned):
    NAME, LEARNS_ATTRIBUTES = "finetune", False


class Ctrl(FullyTuned):
    """The values' words are the control codes."""

    NAME, NEEDS = "ctrl", "attributes"

    def conditioner(self, backbone: Backbone, vocabulary: Vocabulary, _: Schema) -> Conditioner:
        return Conditioner(vocabulary)


@dataclass(frozen=True)
class PromptTuning(TaskPromptSettings, PromptedMethod):
    NAME, LEARNS_ATTRIBUTES = "prompt_tuning", False

    def __post_init__(self) -> None:
        super().__post_init__()
        check_range("task_prompt_length", self.task_prompt_length, 1)  # it trains nothing else


@dataclass(frozen=True)
class CatPrompt(PromptedMethod):
    NAME, NEEDS = "cat_prompt", "attributes"

    value_prompt_length: int = setting(
        25, Role.WEIGHTS, "Tokens in each value's prompt.", within=at_least(1)
    )

    def conditioner(
        self, backbone: Backbone, vocabulary: Vocabulary, schema: Schema
    ) -> Conditioner:
        for name, values in schema.values.items():
            if not values:
                raise CdgError(f"{name} is free text, and cat_prompt needs discrete attributes")
        return ValuePrompts(backbone, vocabulary, schema, self.value_prompt_length)
