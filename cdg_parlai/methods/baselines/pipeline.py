"""The fallback paper's pipeline: a separate classifier chooses the generator's control token."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from cdg_parlai.core.settings import TRAINING, WEIGHTS, Setting, at_least
from cdg_parlai.engine.backbones.adapter import Adapter
from cdg_parlai.engine.backbones.backbone import Backbone
from cdg_parlai.engine.backbones.pretrained import load_encoder, load_reading
from cdg_parlai.engine.text.vocabulary import Vocabulary
from cdg_parlai.methods.classifier import Classifier
from cdg_parlai.methods.fallback import Controlled
from cdg_parlai.methods.fallback_method import VerdictMethod
from cdg_parlai.methods.generator import Parts, Turn

# The encoder cuts the end of the longer text, which must never be the history's newest turn.
_HISTORY_TOKENS, _ENCODER_TOKENS = 192, 512


class Pipeline(Controlled):
    """The two share no weight, so each learns from its own part of the loss."""

    def __init__(
        self,
        backbone: Backbone,
        vocabulary: Vocabulary,
        adapter: Adapter | None,
        classifier: Classifier,
    ) -> None:
        super().__init__(backbone, vocabulary, adapter, control_share=0.5)
        self.classifier = classifier

    def train(self, mode: bool = True) -> "Pipeline":
        return super().train(False)  # the encoder's dropout stays off, as the generator's does

    @torch.no_grad()
    def answerable(self, turns: Sequence[Turn]) -> list[float]:
        return self.probabilities(turns, torch.empty(0))

    def verdict_logits(self, turns: Sequence[Turn], hidden: Tensor) -> Tensor:
        encode, decode = self.classifier.reading.encode, self.vocabulary.decode
        pairs = [encode(decode(t.history[-_HISTORY_TOKENS:]), decode(t.knowledge)) for t in turns]
        return self.classifier(pairs)[0]


@dataclass(frozen=True)
class PipelineMethod(VerdictMethod):
    NAME = "fallback_pipeline"

    classifier_backbone: str = Setting("FacebookAI/roberta-base", WEIGHTS).means(
        "The encoder that gives the verdict: a Hugging Face name or a folder."
    )
    # At the generator's own rate, RoBERTa falls back to chance.
    classifier_rate_share: float = Setting(0.3, TRAINING, within=at_least(0)).means(
        "The classifier's learning rate, as a multiple of --learningrate."
    )

    def build(self, parts: Parts) -> Pipeline:
        encoder, fingerprint = load_encoder(self.classifier_backbone, self.precision)
        reading = load_reading(self.classifier_backbone, _ENCODER_TOKENS)
        classifier = Classifier(encoder, reading, self.adapter_rank, [2])
        model = Pipeline(parts.backbone, parts.vocabulary, self.adapter(parts.backbone), classifier)
        model.fingerprint = fingerprint  # it joins the generator's
        return model
