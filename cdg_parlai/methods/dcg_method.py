"""DCG's settings, and those that it shares with the baselines that are prompted as it is."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from random import Random

from torch import nn

from cdg_parlai.core.attributes import Attributes, Schema
from cdg_parlai.core.settings import TRAINING, WEIGHTS, Setting, Settings, at_least
from cdg_parlai.engine.backbones.adapter import Adapter
from cdg_parlai.engine.backbones.backbone import Stepper
from cdg_parlai.methods import prompts
from cdg_parlai.methods.choosing import ChoosingSettings
from cdg_parlai.methods.combinations import PseudoCombinations, drop_attributes
from cdg_parlai.methods.dcg import Dcg, Objective
from cdg_parlai.methods.generator import Parts, SteeringMethod, Turn
from cdg_parlai.methods.guidance import Guidance, GuidanceSettings
from cdg_parlai.methods.method import AdapterSettings


@dataclass(frozen=True)
class PromptedMethod(SteeringMethod):
    """A subclass chooses a conditioner and a task prompt. By default it has neither."""

    NAME = "prompted"

    attribute_position: str = Setting(
        "after-history", WEIGHTS, choices=("after-history", "prefix")
    ).means(
        "prefix is the paper's order. after-history reads the history once for all combinations."
    )
    loss_span: str = Setting("reply", TRAINING, choices=("reply", "history-and-reply")).means(
        "The tokens that the language-modelling loss covers. The paper covers both."
    )

    def conditioner(self, parts: Parts) -> prompts.Conditioner:
        return prompts.NoConditioner(parts.vocabulary)

    def task_prompt(self, parts: Parts) -> nn.Parameter:
        return nn.Parameter(parts.backbone.embed([]).detach())

    def build(self, parts: Parts, conditioner: prompts.Conditioner | None = None) -> Dcg:
        conditioner = conditioner or self.conditioner(parts)
        prompt, prefix = self.task_prompt(parts), self.attribute_position == "prefix"
        objective = Objective(alpha=0, on_history=self.loss_span == "history-and-reply")
        return Dcg(parts.backbone, parts.vocabulary, conditioner, prompt, prefix, objective)

    def start(self, model: Dcg, turns: Sequence[Turn]) -> Stepper:
        return model.start(turns, self.reply_limit(model), Guidance(0), Schema({}))


@dataclass(frozen=True)
class TaskPromptSettings(Settings):
    task_prompt_length: int = Setting(44, WEIGHTS, within=at_least(0)).means(
        "Tokens in the task prompt. 0 is the paper's ablation without it."
    )
    task_prompt_init: str = Setting("words", TRAINING, choices=("words", "random")).means(
        "Start the task prompt from a description of the task, or as the paper does."
    )

    def task_prompt(self, parts: Parts) -> nn.Parameter:
        length, from_words = self.task_prompt_length, self.task_prompt_init == "words"
        return prompts.task_prompt(parts.backbone, parts.vocabulary, length, from_words)


@dataclass(frozen=True)
class DcgMethod(
    GuidanceSettings, AdapterSettings, TaskPromptSettings, PromptedMethod, ChoosingSettings
):
    NAME = "dcg"

    attribute_prompt: str = Setting("residual", WEIGHTS, choices=("residual", "mlp", "none")).means(
        "mlp is the paper's shared MLP, residual adds its output to the values' words, "
        "and none is the paper's ablation without this prompt."
    )
    attribute_prompt_length: int = Setting(0, WEIGHTS, within=at_least(0)).means(
        "Pad the attribute prompt to this many tokens. A longer one is never cut."
    )
    attribute_hidden_size: int = Setting(400, WEIGHTS, within=at_least(1)).means(
        "The shared MLP's hidden width."
    )
    tuning: str = Setting("adapter", WEIGHTS, choices=("prompts", "adapter")).means(
        "Train the prompts alone, as the paper does, or a low-rank adapter beside them."
    )
    disentanglement_weight: float = Setting(0.35, TRAINING, within=(0, 1)).means(
        "The paper's alpha. 0 is its ablation without disentanglement learning."
    )
    disentanglement_score: str = Setting("sum", TRAINING, choices=("sum", "mean")).means(
        "Compare combinations by the sum or the mean of the reply's log-probabilities."
    )
    pseudo_combinations: int = Setting(2, TRAINING, within=at_least(0)).means(
        "How many to draw for each example."
    )
    pseudo_pool: str = Setting("all", TRAINING, choices=("all", "seen")).means(
        "Draw from all combinations of known values, or only from those in training."
    )
    pseudo_changes: str = Setting("one", TRAINING, choices=("one", "any")).means(
        "How many attributes a pseudo combination changes."
    )
    attribute_dropout: float = Setting(0.1, TRAINING, within=(0, 1)).means(
        "How often training leaves an attribute out, which teaches replying without it."
    )

    def resolved(self, is_training: bool) -> "DcgMethod":
        settings = super().resolved(is_training)
        if self.attribute_prompt == "none":  # every combination then looks the same
            settings = replace(settings, guidance=0.0, disentanglement_weight=0.0)
        if not (settings.pseudo_combinations and settings.disentanglement_weight):
            settings = replace(settings, pseudo_combinations=0, disentanglement_weight=0.0)
        return settings

    def conditioner(self, parts: Parts) -> prompts.Conditioner:
        if self.attribute_prompt == "none":
            return prompts.NoConditioner(parts.vocabulary)
        mlp = prompts.SharedMlp if self.attribute_prompt == "mlp" else prompts.ResidualMlp
        sizes = self.attribute_prompt_length, parts.backbone.width, self.attribute_hidden_size
        return mlp(parts.vocabulary, *sizes)

    def build(self, parts: Parts, conditioner: prompts.Conditioner | None = None) -> Dcg:
        self.guide(parts.schema)  # a mistyped scale fails now, not at the first turn
        model = super().build(parts, conditioner)
        is_mean = self.disentanglement_score == "mean"
        model.objective = Objective(
            self.disentanglement_weight, is_mean, model.objective.on_history
        )
        model.adapter = (
            Adapter(parts.backbone, self.adapter_rank) if self.tuning == "adapter" else None
        )
        return model

    def start(self, model: Dcg, turns: Sequence[Turn]) -> Stepper:
        return model.start(turns, self.reply_limit(model), self.guide(model.schema), model.schema)

    def pool(self, seen: Sequence[Attributes]) -> PseudoCombinations:
        return PseudoCombinations(seen, self.pseudo_pool == "all", self.pseudo_changes == "one")

    def contrasted(self, turn: Turn, pool: PseudoCombinations, random: Random) -> Turn:
        """A training turn, less the attributes that drop out and with its pseudo combinations."""
        kept = drop_attributes(turn.attributes, self.attribute_dropout, random)
        return replace(
            turn, attributes=kept, pseudo=pool.draw(kept, self.pseudo_combinations, random)
        )
