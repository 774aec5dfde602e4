"""MAE as a reference-free judge of any attribute, discrete or free text."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from torch.nn.functional import binary_cross_entropy_with_logits

from cdg_parlai.core.attributes import Schema, Value
from cdg_parlai.core.errors import CdgError
from cdg_parlai.core.settings import WEIGHTS, Setting, at_least
from cdg_parlai.engine.backbones.pretrained import load_encoder_decoder, load_reading
from cdg_parlai.engine.checkpoint import Checkpoint
from cdg_parlai.engine.text.reading import by_length
from cdg_parlai.engine.workers import batch_total
from cdg_parlai.methods.judge import (
    ENCODER_TOKENS,
    Case,
    Judge,
    Judgement,
    JudgeMethod,
    Learn,
    Trial,
)
from cdg_parlai.methods.mae import TEMPLATES, Claim, Mae


class MaeJudge(Mae, Judge):
    def judge(self, cases: Sequence[Case], max_tokens: int, learn: Learn | None) -> list[Judgement]:
        asked = [self._asked(index, cases, bool(learn)) for index in range(len(cases))]
        total = batch_total(sum(map(len, asked)), self.prompts.device)
        found = [Judgement({"scores": {}}) for _ in cases]
        for batch in by_length(list(map(self._size, cases, asked)), max_tokens):
            claims = [Claim(row, *each) for row, index in enumerate(batch) for each in asked[index]]
            if not claims:
                continue
            log_odds = self([cases[index].reply for index in batch], claims)
            truths = [cases[batch[row]].attributes[name] == value for row, name, value in claims]
            targets = log_odds.new_tensor(truths)
            losses = binary_cross_entropy_with_logits(log_odds, targets, reduction="none")
            if learn:
                learn(losses.sum() / total)
            results = zip(claims, truths, log_odds.sigmoid().tolist(), losses.tolist(), strict=True)
            for (row, name, value), is_true, score, loss in results:
                if is_true:
                    found[batch[row]].fields["scores"][name] = score
                if cases[batch[row]].is_gold:
                    found[batch[row]].trials.append(Trial(name, value, is_true, score, loss))
        return found

    def describe(self, fields: dict[str, Any]) -> str:
        scores = ", ".join(f"{name}: {score:.2f}" for name, score in fields["scores"].items())
        return scores or "Name what to judge with --attributes."

    def _asked(
        self, index: int, cases: Sequence[Case], is_training: bool
    ) -> list[tuple[str, Value]]:
        """A case's own values, and for a gold one also false values.

        In training those come from the next case with the attribute, so a common value is
        also a common false one. Evaluation tries every known value.
        """
        case = cases[index]
        asked = list(case.attributes.items())
        for name, value in case.attributes.items() if case.is_gold else ():
            known = None if is_training else self.schema.values.get(name)
            later = [*cases[index + 1 :], *cases[: index + 1]]
            following = (each.attributes[name] for each in later if name in each.attributes)
            others: Sequence[Value] = known or [next(following)]
            asked += [(name, other) for other in others if other != value]
        return asked

    def _size(self, case: Case, asked: Sequence[tuple[str, Value]]) -> int:
        """About how many tokens the case takes. Each claim holds a copy of the encoded reply."""
        claims = [part for each in asked for part in self._parts(Claim(0, *each))]
        longest = max(map(len, map(self.question, claims)), default=0)
        return max(1, len(claims)) * (len(case.reply) + longest + self.prompts.shape[1])


@dataclass(frozen=True)
class MaeMethod(JudgeMethod):
    NAME = "mae"

    backbone: str = "google/flan-t5-small"
    prompt_length: int = Setting(8, WEIGHTS, within=at_least(0)).means(
        "Tokens in each soft prompt. 0 is the paper's variant with nothing to train."
    )
    template: str = Setting("controls", WEIGHTS, choices=tuple(TEMPLATES)).means(
        "The paper's template, or its variants T1 (related) and T2 (about)."
    )
    value_evidence: bool = Setting(True, WEIGHTS).means(
        "Add to yes how much likelier the reply makes the value. False is the paper's."
    )
    by_sentence: bool = Setting(True, WEIGHTS, needs={"value_evidence": True}).means(
        "Weigh that evidence for each sentence of a free text, and count the best."
    )

    def known_attributes(self, checkpoint: Checkpoint | None) -> Schema:
        # Untrained, it knows no attribute better than another.
        return super().known_attributes(checkpoint) if self.prompt_length else Schema({}, True)

    def create(self, schema: Schema, tokenization: int) -> MaeJudge:
        if self.dtype == "fp16":
            raise CdgError("--dtype fp16 overflows in T5; use bf16 or fp32")
        if self.prompt_length and not schema.values:
            raise CdgError("name a trained MAE with --model-file, or pass --prompt-length 0")
        network, fingerprint = load_encoder_decoder(self.backbone, self.precision)
        reading = load_reading(self.backbone, ENCODER_TOKENS)
        if reading.mask is None:
            raise CdgError(f"--backbone {self.backbone} has no mask token; choose a T5 or a BART")
        template = TEMPLATES[self.template]
        evidence = self.value_evidence, self.by_sentence
        model = MaeJudge(network, reading, self.prompt_length, template, *evidence)
        model.reads_trees &= not self.gradient_checkpointing  # which wraps transformers' layers
        model.fingerprint = fingerprint
        return model
