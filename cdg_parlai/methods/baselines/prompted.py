"""The DCG paper's baselines that differ only in what they are shown and in what they train."""

from dataclasses import dataclass

from cdg_parlai.core.errors import CdgError
from cdg_parlai.core.settings import WEIGHTS, Setting, at_least, check_range
from cdg_parlai.methods.dcg_method import PromptedMethod, TaskPromptSettings
from cdg_parlai.methods.generator import Parts
from cdg_parlai.methods.prompts import Conditioner, NoConditioner, PlainText, ValuePrompts


@dataclass(frozen=True)
class Pretrained(PromptedMethod):
    NAME, LEARNS_ATTRIBUTES = "pretrained", False

    attribute_text: bool = Setting(False, WEIGHTS).means(
        "Give the attributes as a line of plain text. The paper leaves them out."
    )

    def conditioner(self, parts: Parts) -> Conditioner:
        return (PlainText if self.attribute_text else NoConditioner)(parts.vocabulary)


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

    def conditioner(self, parts: Parts) -> Conditioner:
        return Conditioner(parts.vocabulary)


@dataclass(frozen=True)
class PromptTuning(TaskPromptSettings, PromptedMethod):
    NAME, LEARNS_ATTRIBUTES = "prompt_tuning", False

    def __post_init__(self) -> None:
        super().__post_init__()
        check_range("task_prompt_length", self.task_prompt_length, 1)  # it trains nothing else


@dataclass(frozen=True)
class CatPrompt(PromptedMethod):
    NAME, NEEDS = "cat_prompt", "attributes"

    value_prompt_length: int = Setting(25, WEIGHTS, within=at_least(1)).means(
        "Tokens in each value's prompt."
    )

    def conditioner(self, parts: Parts) -> Conditioner:
        for name, values in parts.schema.values.items():
            if not values:
                raise CdgError(f"{name} is free text, and cat_prompt needs discrete attributes")
        return ValuePrompts(*parts, self.value_prompt_length)
