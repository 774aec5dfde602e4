"""Whether a reply keeps to a free-text attribute, by public models: P-SIM and P-NLI."""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any, ClassVar

import torch
from torch import Tensor

from cdg_parlai.core.errors import CdgError
from cdg_parlai.engine.backbones import pretrained
from cdg_parlai.engine.hardware import choose_device
from cdg_parlai.engine.text.pooling import POOLINGS, pooling_of
from cdg_parlai.engine.text.reading import Reading, by_length
from cdg_parlai.evaluation.measure import Measure, Score
from cdg_parlai.evaluation.replies import Question, Reply

_MAX_TOKENS = 512
_TOKENS_PER_PASS = 2048


class _BySentence(Measure):
    """Compares a reply with each sentence of each free-text attribute."""

    KEY: ClassVar[str]
    SUFFIX: ClassVar[str]
    load: Callable[[str, torch.dtype], tuple[Any, str]]
    combine: Callable[..., Any]  # the sentences' scores into one

    @cached_property
    def _loaded(self) -> tuple[Any, str, Reading]:
        model, fingerprint = self.load(self.opt[self.KEY], torch.float32)
        device = choose_device(not self.opt.get("no_cuda"))
        return (
            model.to(device),
            fingerprint,
            pretrained.load_reading(self.opt[self.KEY], _MAX_TOKENS),
        )

    @cached_property
    def signature(self) -> str:
        return f"{self.SUFFIX}:{self._loaded[1][:12]}"

    def names(self, question: Question) -> list[str]:
        return [f"{name}_{self.SUFFIX}" for name in question.free_text]

    def compute(self, replies: Sequence[Reply]) -> list[list[Score]]:
        asked = [
            [[(reply.text, each) for each in value] for value in reply.question.free_text.values()]
            for reply in replies
        ]
        pairs = list(dict.fromkeys(pair for own in asked for each in own for pair in each))
        found = dict(zip(pairs, self.compare(pairs), strict=True))
        return [[Score(self.combine([found[p] for p in each])) for each in own] for own in asked]

    @abstractmethod
    def compare(self, pairs: Sequence[tuple[str, str]]) -> list[float]: ...

    @torch.no_grad()
    def read(self, texts: Sequence[Sequence[str]], keep: Callable[[Any, Tensor], Tensor]) -> Tensor:
        """A row for each text or pair of texts: `keep` of the model's output and the mask."""
        model, _, reading = self._loaded
        rows = [reading.encode(*each) for each in texts]
        kept: dict[int, Tensor] = {}
        for batch in by_length(list(map(len, rows)), _TOKENS_PER_PASS):
            tokens, mask = reading.padded([rows[index] for index in batch], model.device)
            output = model(input_ids=tokens, attention_mask=mask)
            kept.update(zip(batch, keep(output, mask).cpu(), strict=True))
        return torch.stack([kept[index] for index in range(len(rows))])


class Similarity(_BySentence):
    """The largest cosine between the reply and a sentence."""

    KEY, SUFFIX = "similarity_model", "sim"
    load = staticmethod(pretrained.load_encoder)
    combine = staticmethod(max)

    @cached_property
    def _pooling(self) -> str:
        return pooling_of(self.opt[self.KEY])

    @cached_property
    def signature(self) -> str:
        return f"{super().signature}:{self._pooling}"

    def compare(self, pairs: Sequence[tuple[str, str]]) -> list[float]:
        texts = list(dict.fromkeys(text for pair in pairs for text in pair))
        pool = POOLINGS[self._pooling]
        rows = self.read([[text] for text in texts], lambda out, mask: pool(out[0], mask))
        vectors = dict(zip(texts, torch.nn.functional.normalize(rows), strict=True))
        return [float(vectors[reply] @ vectors[sentence]) for reply, sentence in pairs]


class Entailment(_BySentence):
    """The sentences that the reply entails, less those that it contradicts.

    Only sentences on the reply's subject count. These models learnt from pairs about one scene,
    so they take any two different facts about a speaker for a contradiction.
    """

    KEY, SUFFIX = "nli_model", "nli"
    load = staticmethod(pretrained.load_text_classifier)
    combine = staticmethod(sum)

    @cached_property
    def _similarity(self) -> Similarity | None:
        return Similarity(self.opt) if self.opt["nli_relevance"] > -1 else None

    @cached_property
    def signature(self) -> str:
        if not self._similarity:
            return super().signature
        return f"{super().signature}:{self._similarity.signature}>={self.opt['nli_relevance']}"

    def compare(self, pairs: Sequence[tuple[str, str]]) -> list[float]:
        config = self._loaded[0].config
        labels = {number: label.lower() for number, label in config.id2label.items()}
        # BERT would need to be told which text is which.
        if "contradiction" not in labels.values() or getattr(config, "type_vocab_size", 0) > 1:
            raise CdgError(
                f"--nli-model {self.opt[self.KEY]} should be a RoBERTa, DeBERTa or BART model "
                "that has the label contradiction, such as FacebookAI/roberta-large-mnli"
            )
        cosines = self._similarity.compare(pairs) if self._similarity else [1.0] * len(pairs)
        near = [
            p for p, each in zip(pairs, cosines, strict=True) if each >= self.opt["nli_relevance"]
        ]
        verdicts = self.read(near, lambda out, _: out.logits.argmax(dim=1)).tolist() if near else []
        found = {pair: labels[number] for pair, number in zip(near, verdicts, strict=True)}
        worth = {"entailment": 1.0, "contradiction": -1.0}
        return [worth.get(found.get(pair, ""), 0.0) for pair in pairs]
