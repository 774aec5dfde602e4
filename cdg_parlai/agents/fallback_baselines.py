"""The two systems that the fallback paper compares itself with."""

from collections.abc import Sequence
from typing import Any

from parlai.core.opt import Opt
from parlai.core.params import ParlaiParser
from parlai.core.torch_agent import Batch, Output
from torch import Tensor

from cdg_parlai.agents.grounded import GroundedAgent
from cdg_parlai.agents.verdict import VerdictAgent
from cdg_parlai.compat.flags import check_range
from cdg_parlai.evaluation.answerability import sounds_like_fallback
from cdg_parlai.modeling.backbone import Backbone
from cdg_parlai.modeling.classifier import Classifier
from cdg_parlai.modeling.grounded import EndToEnd
from cdg_parlai.modeling.pipeline import Pipeline
from cdg_parlai.modeling.pretrained import load_encoder, load_reading

_ENCODER_TOKENS = 512


class FallbackE2eAgent(GroundedAgent):
    """It gives no verdict but its words, so `answerable` says whether they confess ignorance."""

    NAME = "fallback_e2e"

    model: EndToEnd

    def build_generator(self, backbone: Backbone) -> EndToEnd:
        return EndToEnd(backbone, self.vocabulary, self.tune(backbone))

    def write_replies(self, batch: Batch) -> dict[str, Any]:
        replies = self.replies_from(batch, self.model.start(batch.turns))
        return replies | {"answerable": [not sounds_like_fallback(t) for t in replies["text"]]}

    def eval_step(self, batch: Batch) -> Output | None:
        return None if (output := super().eval_step(batch)) is None else self.cite(batch, output)


class FallbackPipelineAgent(VerdictAgent):
    NAME = "fallback_pipeline"
    ARCHITECTURE = (*VerdictAgent.ARCHITECTURE, "classifier_backbone")

    model: Pipeline

    @classmethod
    def add_cmdline_args(cls, parser: ParlaiParser, partial_opt: Opt | None = None) -> ParlaiParser:
        group = parser.add_argument_group("Pipeline")
        group.add_argument(
            "--classifier-backbone",
            default="FacebookAI/roberta-base",
            help="The encoder that gives the verdict: a Hugging Face name or a folder.",
        )
        group.add_argument(
            "--classifier-rate-share",
            type=float,
            default=0.3,  # at the generator's own rate, RoBERTa falls back to chance
            help="The classifier's learning rate, as a multiple of --learningrate.",
        )
        return super().add_cmdline_args(parser, partial_opt)

    def _complete_settings(self, opt: Opt) -> None:
        check_range(opt, "classifier_rate_share", 0)
        super()._complete_settings(opt)

    def _parameter_groups(self, params: Sequence[Tensor]) -> list[dict[str, Any]]:
        judging = set(self.model.classifier.parameters())
        return [
            {"params": [each for each in params if each not in judging]},
            {
                "params": [each for each in params if each in judging],
                "rate_share": self.opt["classifier_rate_share"],
            },
        ]

    def build_generator(self, backbone: Backbone) -> Pipeline:
        opt, name = self.opt, self.opt["classifier_backbone"]
        encoder, fingerprint = load_encoder(name, self.dtype)
        self.fingerprint += fingerprint
        reading = load_reading(name, _ENCODER_TOKENS)
        classifier = Classifier(encoder, reading, opt["adapter_rank"], [2])
        adapter = self.tune(backbone)
        return Pipeline(backbone, self.vocabulary, adapter, classifier, opt["answer_small_talk"])
