"""DCG's settings, and those that it shares with the baselines that are prompted as it is."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from random import Random

from torch import nn

from cdg_parlai.core.attributes import Attributes, Schema
from cdg_parlai.core.settings import Role, Settings, at_least, setting
from cdg_parlai.engine.backbones.adapter import Adapter
from cdg_parlai.engine.backbones.backbone import Backbone, Stepper
from cdg_parlai.engine.text.vocabulary import Vocabulary
from cdg_parlai.methods import prompts
from cdg_parlai.methods.combinations import PseudoCombinations, drop_attributes
from cdg_parlai.methods.dcg import Dcg, Objective
from cdg_parlai.methods.generator import SteeringMethod, Turn
from cdg_parlai.methods.guidance import Guidance, GuidanceSettings
from cdg_parlai.methods.method import AdapterSettings


@dataclass(frozen=True)
class PromptedMethod(SteeringMethod):
    """A subclass chooses a conditioner and a task prompt. By default it has neither."""

    NAME = "prompted"

    attribute_position: str = setting(
        "after-history",
        Role.WEIGHTS,
        "prefix is the paper's order. after-history reads the history once for all combinations.",
        choices=("after-history", "prefix"),
    )
    loss_span: str = setting(
        "reply",
        Role.TRAINING,
        "The tokens that the language-modelling loss covers. The paper covers both.",
        choices=("reply", "history-and-reply"),
    )

    def conditioner(
        self, backbone: Backbone, vocabulary: Vocabulary, schema: Schema
    ) -> prompts.Conditioner:
        return prompts.NoConditioner(vocabulary)

    def task_prompt(self, backbone: Backbone, vocabulary: Vocabulary) -> nn.Parameter:
        return nn.Parameter(backbone.embed([]).detach())

    def build(self, backbone: Backbone, vocabulary: Vocabulary, schema: Schema) -> Dcg:
        return self.build_around(
            self.conditioner(backbone, vocabulary, schema), backbone, vocabulary
        )

    def build_around(
        self, conditioner: prompts.Conditioner, backbone: Backbone, vocabulary: Vocabulary
    ) -> Dcg:
        prompt, prefix = self.task_prompt(backbone, vocabulary), self.attribute_position == "prefix"
        objective = Objective(alpha=0, on_history=self.loss_span == "history-and-reply")
        return Dcg(backbone, vocabulary, conditioner, prompt, prefix, objective)

    def start(self, model: Dcg, turns: Sequence[Turn]) -> Stepper:
        return model.start(turns, self.reply_limit(model), Guidance(0), Schema({}))


@dataclass(frozen=True)
class TaskPromptSettings(Settings):
    task_prompt_length: int = setting(
        44,
        Role.WEIGHTS,
        "Tokens in the task prompt. 0 is the paper's ablation without it.",
        within=at_least(0),
    )
    task_prompt_init: str = setting(
        "words",
        Role.TRAINING,
        "Start the task prompt from a description of the task, or as the paper does.",
        choices=("words", "random"),
    )

    def task_prompt(self, backbone: Backbone, vocabulary: Vocabulary) -> nn.Parameter:
        from_words = self.task_prompt_init == "words"
        return prompts.task_prompt(backbone, vocabulary, self.task_prompt_length, from_words)


@dataclass(frozen=True)
class DcgMethod(GuidanceSettings, AdapterSettings, TaskPromptSettings, PromptedMethod):
    NAME = "dcg"

    attribute_prompt: str = setting(
        "residual",
        Role.WEIGHTS,
        "mlp is the paper's shared MLP, residual adds its output to the values' words, "
        "and none is the paper's ablation without this prompt.",
        choices=("residual", "mlp", "none"),
    )
    attribute_prompt_length: int = setting(
        0,
        Role.WEIGHTS,
        "Pad the attribute prompt to this many tokens. A longer one is never cut.",
        within=at_least(0),
    )
    attribute_hidden_size: int = setting(
        400, Role.WEIGHTS, "The shared MLP's hidden width.", within=at_least(1)
    )
    tuning: str = setting(
        "adapter",
        Role.WEIGHTS,
        "Train the prompts alone, as the paper does, or a low-rank adapter beside them.",
        choices=("prompts", "adapter"),
    )
    disentanglement_weight: float = setting(
        0.35,
        Role.TRAINING,
        "The paper's alpha. 0 is its ablation without disentanglement learning.",
        within=(0, 1),
    )
    disentanglement_score: str = setting(
        "sum",
        Role.TRAINING,
        "Compare combinations by the sum or the mean of the reply's log-probabilities.",
        choices=("sum", "mean"),
    )
    pseudo_combinations: int = setting(
        2, Role.TRAINING, "How many to draw for each example.", within=at_least(0)
    )
    pseudo_pool: str = setting(
        "all",
        Role.TRAINING,
        "Draw from all combinations of known values, or only from those in training.",
        choices=("all", "seen"),
    )
    pseudo_changes: str = setting(
        "one",
        Role.TRAINING,
        "How many attributes a pseudo combination changes.",
        choices=("one", "any"),
    )
    attribute_dropout: float = setting(
        0.1,
        Role.TRAINING,
        "How often training leaves an attribute out, which teaches replying without it.",
        within=(0, 1),
    )

    def resolved(self, is_training: bool) -> "DcgMethod":
        settings = super().resolved(is_training)
        if self.attribute_prompt == "none":  # every combination then looks the same
            settings = replace(settings, guidance=0.0, disentanglement_weight=0.0)
        if not (settings.pseudo_combinations and settings.disentanglement_weight):
            settings = replace(settings, pseudo_combinations=0, disentanglement_weight=0.0)
        return settings

    def conditioner(
        self, backbone: Backbone, vocabulary: Vocabulary, schema: Schema
    ) -> prompts.Conditioner:
        if self.attribute_prompt == "none":
            return prompts.NoConditioner(vocabulary)
        mlp = prompts.SharedMlp if self.attribute_prompt == "mlp" else prompts.ResidualMlp
        return mlp(
            vocabulary, self.attribute_prompt_length, backbone.width, self.attribute_hidden_size
        )

    def build(self, backbone: Backbone, vocabulary: Vocabulary, schema: Schema) -> Dcg:
        self.guide(schema)  # a mistyped scale fails now, not at the first turn
        model = super().build(backbone, vocabulary, schema)
        is_mean = self.disentanglement_score == "mean"
        model.objective = Objective(
            self.disentanglement_weight, is_mean, model.objective.on_history
        )
        model.adapter = Adapter(backbone, self.adapter_rank) if self.tuning == "adapter" else None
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
