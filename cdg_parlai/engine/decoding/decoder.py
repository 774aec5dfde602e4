"""The decoding settings, as the loop's rule and constraints."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache

import torch

from cdg_parlai.core.abuse import BEFORE_A_MASK, PHRASES_FILE
from cdg_parlai.core.errors import CdgError
from cdg_parlai.core.settings import REPLY, Setting, Settings, at_least
from cdg_parlai.core.text_files import read_text
from cdg_parlai.engine.backbones.backbone import Stepper
from cdg_parlai.engine.decoding.constraints import Blocklist, Constraints
from cdg_parlai.engine.decoding.loop import Hypothesis, Watcher, generate
from cdg_parlai.engine.decoding.selection import BeamSearch, Rule, Sampling
from cdg_parlai.engine.text.vocabulary import Vocabulary

_MOST_PIECES = 3
_MASKS = re.compile(r"([*]|##|--|__)[*#_-]{0,3}[a-z]*")


@dataclass(frozen=True)
class DecodingSettings(Settings):
    """All but the last are ParlAI's own flags."""

    inference: str = Setting(
        "greedy", REPLY, kept=True, choices=("greedy", "beam", "topk", "nucleus")
    ).means("The search.")
    topk: int = Setting(
        10, REPLY, kept=True, within=at_least(1), needs={"inference": "topk"}
    ).means("The tokens to sample among.")
    topp: float = Setting(
        0.9,
        REPLY,
        kept=True,
        within=(1e-6, 1),
        needs={"inference": "nucleus", "control_decoding": "unhindered"},
    ).means("The nucleus's share of the probability.")
    temperature: float = Setting(1.0, REPLY, kept=True, within=at_least(1e-6)).means(
        "Divides the logits."
    )
    beam_size: int = Setting(1, REPLY, kept=True, within=at_least(1)).means("Beams, or samples.")
    beam_min_length: int = Setting(1, REPLY, kept=True).means("A reply's fewest tokens.")
    beam_length_penalty: float = Setting(0.65, REPLY, kept=True).means("Favours long replies.")
    # Small models loop without it.
    beam_block_ngram: int = Setting(3, REPLY, kept=True).means("No n-gram comes twice.")
    beam_context_block_ngram: int = Setting(-1, REPLY, kept=True).means("Nor one of the history.")
    beam_block_full_context: bool = Setting(True, REPLY, kept=True).means("Also of its cut part.")
    beam_block_list_filename: str | None = Setting(None, REPLY).means("Phrases never to say.")
    block_profanity: bool = Setting(True, REPLY, kept=True).means(
        "Block common English swear words and slurs, and drop a sentence that insults or threatens."
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.inference == "greedy" and self.beam_size > 1:
            raise CdgError("--beam-size above 1 needs --inference beam, topk or nucleus")

    def rule(self, random: torch.Generator) -> Rule:
        if self.inference == "topk":
            return Sampling(random, self.beam_size, top_k=self.topk)
        if self.inference == "nucleus":
            return Sampling(random, self.beam_size, top_p=self.topp)
        return BeamSearch(self.beam_size)


class Decoder:
    def __init__(self, vocabulary: Vocabulary, device: torch.device) -> None:
        self._vocabulary, self._device = vocabulary, device
        self._blocklist = lru_cache(maxsize=4)(self._build_blocklist)

    def __call__(
        self,
        stepper: Stepper,
        settings: DecodingSettings,
        random: torch.Generator,
        max_length: int,
        contexts: Sequence[Sequence[int]] = (),
        watchers: Sequence[Watcher | None] = (),
    ) -> list[list[Hypothesis]]:
        constraints = Constraints(
            self.blocklist(settings),
            min_length=settings.beam_min_length,
            no_repeat_ngram=settings.beam_block_ngram,
            context_ngram=settings.beam_context_block_ngram,
            contexts=contexts,
        )
        scaling = settings.temperature, settings.beam_length_penalty
        return generate(stepper, settings.rule(random), constraints, max_length, *scaling, watchers)

    def blocklist(self, settings: DecodingSettings) -> Blocklist:
        return self._blocklist(settings.beam_block_list_filename, settings.block_profanity)

    def _build_blocklist(self, filename: str | None, blocks_profanity: bool) -> Blocklist:
        vocabulary = self._vocabulary
        phrases = _read_block_list(filename)
        blocked = [vocabulary.encode(each) for phrase in phrases for each in _spellings(phrase)]
        blocked += _profanity(vocabulary) if blocks_profanity else []
        return Blocklist(vocabulary, blocked, self._device)


def _read_block_list(filename: str | None) -> list[str]:
    flag = "--beam-block-list-filename"
    text = read_text(flag, filename, "a phrase on each line") if filename else ""
    return [" ".join(line.split()) for line in text.splitlines() if line.strip()]


def _profanity(vocabulary: Vocabulary) -> Iterator[list[int]]:
    """A model that is denied a word's usual tokens will spell it from smaller ones, or mask it."""
    for phrase in _read_block_list(str(PHRASES_FILE)):
        for spelling in _spellings(phrase):
            yield vocabulary.encode(spelling)
            if spelling.startswith(" "):
                yield from vocabulary.ways_to_write(spelling, _MOST_PIECES)
    pieces = enumerate(vocabulary.pieces(range(len(vocabulary))))
    masks = [token for token, text in pieces if _MASKS.fullmatch(text)]
    for letters in BEFORE_A_MASK:
        for spelling in {
            f" {letters}",
            f" {letters.upper()}",
            f" {letters.title()}",
            letters.title(),
        }:
            for start in vocabulary.ways_to_write(spelling, min(len(letters), 2)):
                yield from ([*start, mask] for mask in masks)


def _spellings(phrase: str) -> set[str]:
    """ParlAI's cases and plurals, and each after a space, which makes other tokens."""
    cases = {phrase, phrase.lower(), phrase.upper(), phrase.title(), phrase.capitalize()}
    words = cases | {case + ("S" if case.isupper() else "s") for case in cases}
    return words | {" " + word for word in words}
