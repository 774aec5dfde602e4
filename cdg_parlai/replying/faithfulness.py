"""The check that generated wording must pass before anyone sees it."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from cdg_parlai.core.errors import CdgError
from cdg_parlai.core.links import without_addresses
from cdg_parlai.core.statements import statements
from cdg_parlai.engine.encoders import CrossEncoder
from cdg_parlai.replying.courtesy import is_remark
from cdg_parlai.retrieval.search import terms

_ENTAILED, _ENTAILED_BACK = 0.9, 0.5  # the least probabilities
_AND = re.compile(r",? and (?=(?:\S+ ){3})")
_MOST_ADDED = 400  # characters. The end of a longer text might not be read
_ADDRESS = re.compile(r"[^\s()<>\[\]\"']*\w(?:@|://|\.[a-z]{2}|/[a-z])[^\s()<>\[\]\"']*", re.I)
_NUMBER = re.compile(r"[£$€¥]?\d+(?:[.,:/]\d+)*(?:%| ?[ap]m\b)?")
_WORD = re.compile(r"[^\W\d]+")
_COUNTING = """
    zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen
    sixteen seventeen eighteen nineteen twenty
"""
_MEASURING = """
    thirty forty fifty sixty seventy eighty ninety hundred thousand million half twice dozen free
    second minute hour day week fortnight month year pound dollar euro cent percent
"""
_NUMBER_WORDS, _MEASURES = _COUNTING.split(), set(_MEASURING.split())


@dataclass(frozen=True)
class Faithfulness:
    model: CrossEncoder

    def __post_init__(self) -> None:
        if "entailment" not in self.model.labels:
            raise CdgError("--entailment-model should have the label entailment")

    def __call__(self, evidence: str, wording: str) -> bool:
        """Each sentence only shows manners, or says what the evidence does and no more."""
        if len(wording) > len(evidence) + _MOST_ADDED:
            return False
        sentences = [wording[start:end] for start, end in statements(wording)]
        claims = [each for each in sentences if not is_remark(each, is_answer=True)]
        known = {*_particulars(evidence), *_WORD.findall(evidence.casefold())}
        if not claims or not all({*_particulars(each), *_names(each)} <= known for each in claims):
            return False
        evidence, wording = without_addresses(evidence), without_addresses(wording)
        claims = list(map(without_addresses, claims))
        # "Returns are free for members" entails "Returns are free", so it must hold both ways.
        sources = dict.fromkeys(_nearest_clause(evidence, each) for each in claims)
        pairs = [*((evidence, each) for each in claims), *((wording, each) for each in sources)]
        entailed = self.model(pairs).softmax(dim=1)[:, self.model.labels.index("entailment")]
        forth, back = entailed.split([len(claims), len(sources)])
        return bool(forth.min() >= _ENTAILED and back.min() >= _ENTAILED_BACK)


def _nearest_clause(evidence: str, claim: str) -> str:
    clauses = [c for span in statements(evidence) for c in _AND.split(evidence[slice(*span)])]
    return max(clauses, key=lambda clause: len({*terms(clause)} & {*terms(claim)}))


def _particulars(text: str) -> Iterator[str]:
    """Addresses, numbers and units, each in one spelling."""
    yield from (each.rstrip(".,;:!?") for each in _ADDRESS.findall(text))
    yield from (each.replace(" ", "") for each in _NUMBER.findall(text.casefold()))
    for word in _WORD.findall(text.casefold()):
        if word in _NUMBER_WORDS:
            yield str(_NUMBER_WORDS.index(word))
        elif word.removesuffix("s") in _MEASURES:
            yield word.removesuffix("s")


def _names(sentence: str) -> Iterator[str]:
    """Any word may open a sentence with a capital, so that one is left to the entailment."""
    words = _WORD.findall(sentence)[1:]
    return (word.casefold() for word in words if word != "I" and not word.islower())
