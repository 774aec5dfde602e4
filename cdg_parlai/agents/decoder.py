"""ParlAI's decoding flags, as our decoding loop's rule and constraints."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import torch
from parlai.core.opt import Opt

from cdg_parlai.compat.flags import check_range
from cdg_parlai.errors import CdgError
from cdg_parlai.modeling.backbone import Stepper
from cdg_parlai.modeling.constraints import Blocklist, Constraints
from cdg_parlai.modeling.decoding import Hypothesis, Watcher, generate
from cdg_parlai.modeling.selection import BeamSearch, Rule, Sampling
from cdg_parlai.modeling.vocabulary import Vocabulary
from cdg_parlai.text_files import read_text

DECODING_FLAGS = (
    *("inference", "topk", "topp", "temperature", "beam_size", "beam_min_length"),
    *("beam_length_penalty", "beam_block_ngram", "beam_context_block_ngram"),
    *("beam_block_full_context", "block_profanity"),
)
_PROFANITY = str(Path(__file__).with_name("profanity.txt"))
_MOST_PIECES = 3


def check_decoding_flags(opt: Opt) -> None:
    check_range(opt, "beam_size", 1)
    check_range(opt, "topk", 1)
    check_range(opt, "topp", 1e-6, 1)
    check_range(opt, "temperature", 1e-6)
    if opt["inference"] == "greedy" and opt["beam_size"] > 1:
        raise CdgError("--beam-size above 1 needs --inference beam, topk or nucleus")


class Decoder:
    def __init__(
        self,
        opt: Opt,
        vocabulary: Vocabulary,
        device: torch.device,
        also_blocked: Sequence[str] = (),
    ) -> None:
        self._opt = opt
        self.random = torch.Generator().manual_seed(opt["seed"])
        phrases = [*_read_block_list(opt["beam_block_list_filename"]), *also_blocked]
        blocked = [vocabulary.encode(each) for phrase in phrases for each in _spellings(phrase)]
        blocked += _profanity(vocabulary) if opt["block_profanity"] else []
        self._blocklist = Blocklist(vocabulary, blocked, device)

    def __call__(
        self,
        stepper: Stepper,
        histories: Sequence[Sequence[int]],
        max_length: int,
        watchers: Sequence[Watcher | None] = (),
    ) -> list[list[Hypothesis]]:
        opt = self._opt
        constraints = Constraints(
            self._blocklist,
            min_length=opt["beam_min_length"],
            no_repeat_ngram=opt["beam_block_ngram"],
            context_ngram=opt["beam_context_block_ngram"],
            contexts=histories,
        )
        return generate(
            stepper,
            self._rule(),
            constraints,
            max_length,
            opt["temperature"],
            opt["beam_length_penalty"],
            watchers,
        )

    def draw(self, log_probs: torch.Tensor) -> list[int]:
        """Sample a column for each row of `log_probs`, from the nucleus --topp."""
        rule = Sampling(self.random, top_p=self._opt["topp"])
        return rule.select(log_probs[:, None], torch.zeros(len(log_probs), 1)).tokens[:, 0].tolist()

    def _rule(self) -> Rule:
        opt = self._opt
        if opt["inference"] == "topk":
            return Sampling(self.random, opt["beam_size"], top_k=opt["topk"])
        if opt["inference"] == "nucleus":
            return Sampling(self.random, opt["beam_size"], top_p=opt["topp"])
        return BeamSearch(opt["beam_size"])


def _read_block_list(filename: str | None) -> list[str]:
    flag = "--beam-block-list-filename"
    text = read_text(flag, filename, "a phrase on each line") if filename else ""
    return [" ".join(line.split()) for line in text.splitlines() if line.strip()]


def _profanity(vocabulary: Vocabulary) -> Iterator[list[int]]:
    """A model that is denied a word's usual tokens will spell it from smaller ones."""
    for phrase in _read_block_list(_PROFANITY):
        for spelling in _spellings(phrase):
            yield vocabulary.encode(spelling)
            if spelling.startswith(" "):
                yield from vocabulary.ways_to_write(spelling, _MOST_PIECES)


def _spellings(phrase: str) -> set[str]:
    """ParlAI's cases and plurals, and each after a space, which makes other tokens."""
    cases = {phrase, phrase.lower(), phrase.upper(), phrase.title(), phrase.capitalize()}
    words = cases | {case + ("S" if case.isupper() else "s") for case in cases}
    return words | {" " + word for word in words}
