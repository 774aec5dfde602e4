"""The DCG paper's baselines that steer a frozen backbone while it writes."""

from typing import Any, ClassVar

from parlai.core.opt import Opt
from parlai.core.params import ParlaiParser
from parlai.core.torch_agent import Batch

from cdg_parlai.agents.generator import GeneratorAgent
from cdg_parlai.agents.prompted import Unconditioned
from cdg_parlai.compat.flags import check_range, is_training_script
from cdg_parlai.errors import CdgError
from cdg_parlai.modeling.backbone import Backbone
from cdg_parlai.modeling.cocon import Cocon
from cdg_parlai.modeling.fudge import Fudge, Reweighted
from cdg_parlai.modeling.pplm import Perturbation, Perturbed, Pplm
from cdg_parlai.modeling.transformer import Transformer


class _SteeredAgent(GeneratorAgent):
    # Decoding flags, each with its default, its range and its help.
    KNOBS: ClassVar[dict[str, tuple[float, float, float, str]]]
    LOSS: ClassVar[str] = "predictor_loss"

    @classmethod
    def add_cmdline_args(cls, parser: ParlaiParser, partial_opt: Opt | None = None) -> ParlaiParser:
        super().add_cmdline_args(parser, partial_opt)
        group = parser.add_argument_group(cls.NAME)
        for key, (default, _, _, meaning) in cls.KNOBS.items():
            flag = "--" + key.replace("_", "-")
            group.add_argument(flag, type=type(default), default=default, help=meaning)
        parser.set_defaults(learningrate=1e-3)
        if is_training_script(partial_opt):
            parser.set_defaults(validation_metric=cls.LOSS, skip_generation=True)
        return parser

    def _complete_settings(self, opt: Opt) -> None:
        super()._complete_settings(opt)
        for key, (_, low, high, _) in self.KNOBS.items():
            check_range(opt, key, low, high)

    def opened(self, backbone: Backbone) -> Transformer:
        """For a method that reaches inside the forward pass."""
        if not isinstance(backbone, Transformer):
            raise CdgError(f"{self.NAME} needs a --backbone of the GPT-2 or Llama family")
        if self.opt["quantize"] != "none" or self.opt["gradient_checkpointing"]:
            raise CdgError(f"{self.NAME} cannot use --quantize or --gradient-checkpointing")
        return backbone


class FudgeAgent(_SteeredAgent):
    NAME = "fudge"
    NEEDS_ATTRIBUTES = True
    KNOBS: ClassVar = {
        "fudge_strength": (2.0, 0, 100, "The weight of the discriminators' log-probabilities."),
        "fudge_candidates": (200, 1, 5000, "How many of the likeliest tokens are reweighted."),
    }
    REMEMBERED = (*GeneratorAgent.REMEMBERED, *KNOBS)

    model: Fudge

    def build_generator(self, backbone: Backbone) -> Fudge:
        return Fudge(backbone, self.vocabulary, self.schema)

    def write_replies(self, batch: Batch) -> dict[str, Any]:
        plain = self.model.start_unsteered(batch.turns, self.label_truncate)
        attributes = [turn.attributes for turn in batch.turns]
        stepper = Reweighted(self.model, plain, attributes, *(self.opt[key] for key in self.KNOBS))
        return self.replies_from(batch, stepper)


class PplmAgent(_SteeredAgent):
    NAME = "pplm"
    NEEDS_ATTRIBUTES = True
    KNOBS: ClassVar = {
        "pplm_step_size": (0.3, 0, 1000, "The length of a step on each layer's cache."),
        "pplm_iterations": (3, 1, 1000, "Gradient steps for each token."),
        "pplm_kl_weight": (0.3, 0, 1000, "The weight of staying near the plain distribution."),
        "pplm_fusion": (0.95, 0, 1, "The perturbed distribution's share beside the plain one."),
    }
    REMEMBERED = (*GeneratorAgent.REMEMBERED, *KNOBS)

    model: Pplm

    def build_generator(self, backbone: Backbone) -> Pplm:
        if self.opt["beam_size"] > 1:
            raise CdgError("pplm perturbs one reply at a time, so --beam-size should be 1")
        return Pplm(self.opened(backbone), self.vocabulary, self.schema)

    def write_replies(self, batch: Batch) -> dict[str, Any]:
        settings = Perturbation(*(self.opt[key] for key in self.KNOBS))
        stepper = Perturbed(self.model, batch.turns, self.label_truncate, settings)
        return self.replies_from(batch, stepper)


class CoconAgent(Unconditioned, _SteeredAgent):
    NAME = "cocon"
    LOSS = "reconstruction_loss"
    KNOBS: ClassVar = {"cocon_bias": (0.0, -100, 100, "Added to the attention on the content.")}
    REMEMBERED = (*GeneratorAgent.REMEMBERED, *KNOBS)
    REUSES_PROMPTS = False  # its block needs every token's state

    model: Cocon

    def build_generator(self, backbone: Backbone) -> Cocon:
        return Cocon(self.opened(backbone), self.vocabulary)

    def write_replies(self, batch: Batch) -> dict[str, Any]:
        contents = [self.model.words.tokens(turn.attributes) for turn in batch.turns]
        bias = self.opt["cocon_bias"]
        return self.replies_from(
            batch, self.model.start(batch.turns, contents, self.label_truncate, bias)
        )
