"""The base of DCG's baselines. A subclass chooses a conditioner, a task prompt and a tuning."""

from typing import Any, ClassVar

from parlai.core.opt import Opt
from parlai.core.params import ParlaiParser
from parlai.core.torch_agent import Batch
from torch import nn

from cdg_parlai.agents.generator import GeneratorAgent, require_fp32
from cdg_parlai.attributes import Attributes, Schema
from cdg_parlai.modeling import prompts
from cdg_parlai.modeling.backbone import Backbone
from cdg_parlai.modeling.dcg import Dcg, Objective
from cdg_parlai.modeling.guidance import Guidance


class PromptedAgent(GeneratorAgent):
    ARCHITECTURE = (*GeneratorAgent.ARCHITECTURE, "attribute_position")
    TUNES_BACKBONE: ClassVar[bool] = False
    DEFAULTS: ClassVar[dict[str, Any]] = {"learningrate": 3e-3}  # of any flags

    model: Dcg

    @classmethod
    def add_cmdline_args(cls, parser: ParlaiParser, partial_opt: Opt | None = None) -> ParlaiParser:
        super().add_cmdline_args(parser, partial_opt)
        add_order_flags(parser.add_argument_group("Order and loss"))
        parser.set_defaults(**cls.DEFAULTS)
        return parser

    def _complete_settings(self, opt: Opt) -> None:
        super()._complete_settings(opt)
        if self.TUNES_BACKBONE:
            require_fp32(opt)

    def conditioner(self, backbone: Backbone) -> prompts.Conditioner:
        return prompts.NoConditioner(self.vocabulary)

    def task_prompt(self, backbone: Backbone) -> nn.Parameter:
        return nn.Parameter(backbone.embed([]).detach())

    def build_generator(self, backbone: Backbone) -> Dcg:
        opt = self.opt
        if self.TUNES_BACKBONE:
            backbone.unfreeze()
        return Dcg(
            backbone,
            self.vocabulary,
            self.conditioner(backbone),
            self.task_prompt(backbone),
            prefix=opt["attribute_position"] == "prefix",
            objective=Objective(alpha=0, on_history=opt["loss_span"] == "history-and-reply"),
        )

    def write_replies(self, batch: Batch) -> dict[str, Any]:
        stepper = self.model.start(batch.turns, self.label_truncate, Guidance(0), Schema({}))
        return self.replies_from(batch, stepper)


class Unconditioned:
    """For an agent that learns no attribute: it accepts any."""

    def survey(self, shown: list[Attributes]) -> list[Attributes]:
        return []

    def resolve(self, attributes: Attributes) -> Attributes:
        return attributes


def add_order_flags(group: Any) -> None:
    group.add_argument(
        "--attribute-position",
        default="after-history",
        choices=["after-history", "prefix"],
        help="prefix is the paper's order. after-history reads the history once for all "
        "combinations.",
    )
    group.add_argument(
        "--loss-span",
        default="reply",
        choices=["reply", "history-and-reply"],
        help="The tokens that the language-modelling loss covers. The paper covers both.",
    )


def add_task_prompt_flags(group: Any) -> None:
    group.add_argument(
        "--task-prompt-length",
        type=int,
        default=44,
        help="Tokens in the task prompt. 0 is the paper's ablation without it.",
    )
    group.add_argument(
        "--task-prompt-init",
        default="words",
        choices=["words", "random"],
        help="Start the task prompt from a description of the task, or as the paper does.",
    )
