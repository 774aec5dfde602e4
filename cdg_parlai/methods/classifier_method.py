"""The classifier as a judge of any discrete attributes."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

import torch

from cdg_parlai.core.attributes import Schema
from cdg_parlai.core.errors import CdgError
from cdg_parlai.core.settings import TRAINING, Setting
from cdg_parlai.engine.backbones.pretrained import load_encoder, load_reading
from cdg_parlai.engine.text.reading import by_length
from cdg_parlai.methods.classifier import Classifier
from cdg_parlai.methods.judge import (
    ENCODER_TOKENS,
    Case,
    Judge,
    Judgement,
    JudgeMethod,
    Learn,
    Trial,
)
from cdg_parlai.methods.method import AdapterSettings


class ClassifierJudge(Classifier, Judge):
    """Its fields also hold each attribute's `predicted` value and all their `probabilities`."""

    # Of an attribute and its value, with another. If given, the loss compares only these.
    seen_pairs: Collection[tuple[object, object]] = ()

    def judge(self, cases: Sequence[Case], max_tokens: int, learn: Learn | None) -> list[Judgement]:
        for attribute, name in enumerate(self.schema.values) if learn else ():
            self.count(attribute, list(self._gold(cases, name).values()))
        found = [Judgement({"scores": {}, "predicted": {}, "probabilities": {}}) for _ in cases]
        for batch in by_length([len(case.reply) for case in cases], max_tokens):
            losses = self._pass([cases[at] for at in batch], [found[at] for at in batch])
            if learn and len(losses):
                learn(losses.sum() / len(cases))
        return found

    def describe(self, fields: dict[str, Any]) -> str:
        return ", ".join(
            f"{name}={value} ({fields['probabilities'][name][value]:.2f})"
            for name, value in fields["predicted"].items()
        )

    def _pass(self, cases: Sequence[Case], found: Sequence[Judgement]) -> torch.Tensor:
        """Fills in `found`, and returns the loss of each gold label."""
        logits, losses = self([case.reply for case in cases]), []
        for attribute, (name, values) in enumerate(self.schema.values.items()):
            for case, each, row in zip(
                cases, found, logits[attribute].softmax(1).tolist(), strict=True
            ):
                _note(each.fields, case, name, dict(zip(values or (), row, strict=True)))
            gold = self._gold(cases, name)
            rivals = self._among_seen(logits[attribute], cases, name)[list(gold)]
            losses.append(self.losses(attribute, rivals, list(gold.values())))
            for at, loss in zip(gold, losses[-1].tolist(), strict=True):
                score = found[at].fields["scores"][name]
                found[at].trials.append(Trial(name, cases[at].attributes[name], True, score, loss))
        return torch.cat(losses)

    def _among_seen(self, logits: torch.Tensor, cases: Sequence[Case], name: str) -> torch.Tensor:
        """With no happy question in the data, a question must not count against happiness."""
        if not self.seen_pairs:
            return logits

        def is_unseen(case: Case, value: str) -> bool:
            others = (each for each in case.attributes.items() if each[0] != name)
            is_seen = all(((name, value), other) in self.seen_pairs for other in others)
            return not is_seen and value != case.attributes.get(name)

        unseen = [[is_unseen(case, v) for v in self.schema.values[name] or ()] for case in cases]
        return logits.masked_fill(torch.tensor(unseen, device=logits.device), -torch.inf)

    def _gold(self, cases: Sequence[Case], name: str) -> dict[int, int]:
        """From each case that is labelled with the attribute to its value's number."""
        return {
            index: (self.schema.values[name] or []).index(str(case.attributes[name]))
            for index, case in enumerate(cases)
            if case.is_gold and name in case.attributes
        }


def _note(fields: dict[str, Any], case: Case, name: str, probabilities: dict[str, float]) -> None:
    fields["probabilities"][name] = probabilities
    fields["predicted"][name] = max(probabilities, key=probabilities.__getitem__)
    if name in case.attributes:
        fields["scores"][name] = probabilities[str(case.attributes[name])]


@dataclass(frozen=True)
class ClassifierMethod(AdapterSettings, JudgeMethod):
    NAME = "classifier"

    backbone: str = "distilbert/distilroberta-base"
    skip_unseen_pairs: bool = Setting(False, TRAINING).means(
        "Do not learn that two values never meet, where the data only lacks that pair."
    )

    def create(self, schema: Schema, tokenization: int) -> ClassifierJudge:
        if not schema.values:
            raise CdgError("a classifier must be trained first; name one with --model-file")
        for name, values in schema.values.items():
            if not values:
                raise CdgError(f"{name} is free text, which only -m cdg_parlai:mae can judge")
        encoder, fingerprint = load_encoder(self.backbone, self.precision)
        reading = load_reading(self.backbone, ENCODER_TOKENS)
        sizes = [len(values or ()) for values in schema.values.values()]
        model = ClassifierJudge(encoder, reading, self.adapter_rank, sizes)
        model.fingerprint = fingerprint
        return model
