"""Model-written help centres, whose questions stand beside the passages that a search returns."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from random import Random

import torch

from cdg_parlai.core.evidence import Passage
from cdg_parlai.core.statements import holding, statements
from cdg_parlai.replying.courtesy import REFUSAL
from cdg_parlai.retrieval import index
from cdg_parlai.retrieval.library import Library
from cdg_parlai.retrieval.searcher import Searcher
from cdg_parlai.tasks.examples import Example, hash_order

_FILE = Path(__file__).with_suffix(".jsonl")
_HELD_OUT = 2  # centres for validation, and as many for the test
_RETRIEVED = 4
_CHAT_SHARE = 0.22  # of lone questions get an earlier exchange, as most do in a real chat
_LEFT_OUT_SHARE = 0.12  # of answerable ones come again without their answering sentence
_OTHER_PASSAGE_SHARE, _OTHER_PASSAGE_SHARE_IN_A_CHAT = 0.25, 0.6


@dataclass(frozen=True)
class Question:
    history: Sequence[str]
    facts: Sequence[str]  # words that any right answer holds. None, if no passage answers


@dataclass(frozen=True)
class Desk:
    passages: list[Passage]
    questions: list[Question]


def read(fold: str) -> list[Desk]:
    lines = _FILE.read_text(encoding="utf-8").splitlines()
    desks = [
        Desk([Passage(**p) for p in row["passages"]], [Question(**q) for q in row["questions"]])
        for row in hash_order(map(json.loads, lines), lambda row: row["name"])
    ]
    held = _HELD_OUT
    return {"test": desks[:held], "valid": desks[held : 2 * held], "train": desks[2 * held :]}[fold]


@cache
def load(fold: str, embedding_model: str) -> list[Example]:
    searcher = Searcher(embedding_model, "none", torch.device("cpu"))
    random, examples = Random(fold), list[Example]()
    with index.opened(f"{_FILE}.{fold}") as kept:
        for desk in read(fold):
            embed = searcher.remembering(kept)
            found = Library(desk.passages, embed).retrieve(
                [q.history for q in desk.questions], _RETRIEVED
            )
            for question, evidence in zip(desk.questions, found, strict=True):
                passages = [each.passage for each in evidence]
                if len(question.history) == 1 and random.random() < _CHAT_SHARE:
                    question, passages = _after_another(desk, question, passages, random)
                examples += _examples(desk, question, passages, random)
    return examples


def _after_another(
    desk: Desk, question: Question, passages: list[Passage], random: Random
) -> tuple[Question, list[Passage]]:
    """The search then also returns the passage of the earlier question."""
    earlier = random.choice([each for each in desk.questions if len(each.history) == 1])
    old = [each for each in desk.passages if _answer(each, earlier)][:1]
    reply = _answer(old[0], earlier) if old else REFUSAL
    chat = replace(question, history=[*earlier.history, reply, *question.history])
    return chat, [*passages[:1], *old, *passages[1:]]


def _examples(
    desk: Desk, question: Question, passages: list[Passage], random: Random
) -> Iterator[Example]:
    right = [each for each in [*passages, *desk.passages] if _answer(each, question)]
    wrong = [each for each in passages if each not in right]
    shown = right[:1] or [wrong.pop(0) for _ in wrong[:1]]
    is_chat = len(question.history) > 1
    if random.random() < (_OTHER_PASSAGE_SHARE_IN_A_CHAT if is_chat else _OTHER_PASSAGE_SHARE):
        shown += wrong[:1] if random.random() < 2 / 3 else random.sample(wrong, len(wrong[:1]))
    if right and random.random() < _LEFT_OUT_SHARE:
        shown += _without_its_answer(right[0], question)
    for passage in shown:
        answer = _answer(passage, question)
        yield Example(
            tuple(question.history),
            answer or REFUSAL,
            knowledge=f"{passage.section}:\n{passage.text}",
            answerable=bool(answer),
            expected_fact=tuple(question.facts) if answer else (),
        )


def _answer(passage: Passage, question: Question) -> str:
    spans = statements(passage.text)
    return " ".join(
        passage.text[slice(*spans[at])] for at in holding(passage.text, spans, question.facts)
    )


def _without_its_answer(passage: Passage, question: Question) -> list[Passage]:
    """Only for a sentence among several. To cut a step or an item would leave a list misleading."""
    text, answer = passage.text, _answer(passage, question)
    is_cuttable = answer in text and answer[0].isupper() and len(statements(text)) > 2
    return [replace(passage, text=text.replace(answer, "").strip())] if is_cuttable else []
