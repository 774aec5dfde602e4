"""The reader's settings."""

from dataclasses import dataclass

from cdg_parlai.core.attributes import Schema
from cdg_parlai.core.errors import CdgError
from cdg_parlai.engine.backbones import deberta
from cdg_parlai.engine.backbones.pretrained import load_reading, load_text_classifier
from cdg_parlai.methods.fallback_method import ENTAILMENT_MODEL
from cdg_parlai.methods.method import AdapterSettings, Method
from cdg_parlai.methods.reader import Reader


@dataclass(frozen=True)
class ReaderMethod(AdapterSettings, Method):
    NAME, NEEDS, LEARNS_ATTRIBUTES = "reader", "answerable", False

    backbone: str = ENTAILMENT_MODEL
    adapter_rank: int = 16

    def create(self, schema: Schema, tokenization: int, flag: str = "--backbone") -> Reader:
        entailment, fingerprint = load_text_classifier(self.backbone, self.precision, flag)
        labels = {label.lower(): at for at, label in entailment.config.id2label.items()}
        if "neutral" not in labels or not deberta.is_supported(entailment.config):
            raise CdgError(
                f"{flag} {self.backbone} should be a DeBERTa-v3 entailment model, "
                f"such as {ReaderMethod.backbone}"
            )
        reading = load_reading(self.backbone, deberta.WINDOW, flag)
        model = Reader(entailment, labels["neutral"], reading, self.adapter_rank)
        model.fingerprint = fingerprint
        return model

    def reply_room(self, model: Reader) -> int:
        return self.label_truncate  # it reads no reply

    def finish(self, model: Reader, is_training: bool) -> None:
        if not is_training:
            model.adapter.merge(everywhere=True)
