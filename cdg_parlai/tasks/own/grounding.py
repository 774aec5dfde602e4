"""Passages and negatives for a user's questions and answers."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from random import Random

import numpy as np

from cdg_parlai.core.content_words import is_content_word
from cdg_parlai.core.evidence import as_sentence
from cdg_parlai.core.small_talk import is_small_talk
from cdg_parlai.core.statements import fact_pattern
from cdg_parlai.evaluation.outcomes import is_expected
from cdg_parlai.retrieval.library import Library
from cdg_parlai.retrieval.search import WordSearch, best
from cdg_parlai.tasks.examples import Example
from cdg_parlai.tasks.fallback_replies import fallback_reply

# Of the last turn and the two before it. They choose a file's examples, so stored runs need them.
_TURN_WEIGHTS, _QUERY_CHARACTERS = (1.0, 0.1, 0.2), 2000
_CANDIDATES = 5
_STANDS_ALONE = 4  # content words, in an answer that can be read without its question
_SIMILAR_SHARE = 0.5  # of negatives take a passage that shares the question's words
_ANSWERED = 0.6  # a passage with this share of an answer's content words may well hold it


def with_passage(example: Example, library: Library) -> Example:
    """The passage with the expected fact, or else the best match for question and answer."""
    if example.knowledge:
        return example
    patterns = list(map(fact_pattern, example.expected_fact))
    for passage in library.passages if patterns else ():
        is_in_file = not example.expected_file or is_expected(passage.file, example.expected_file)
        if is_in_file and any(pattern.search(passage.text) for pattern in patterns):
            return replace(example, knowledge=passage.knowledge)
    answer = "" if example.answerable is False else example.response
    asked = [*example.history[:-1], f"{example.history[-1]} {answer}"]
    found = best(_scores(library.words, asked), 1) or [0] * (len(library) == 1)
    return replace(example, knowledge=library.passages[found[0]].knowledge if found else None)


def with_own_answers(examples: Sequence[Example]) -> list[Example]:
    """Each row's passage is an entry of the sheet. An unanswerable row gets the nearest one.

    An entry holds the row's own question only if its answer cannot stand without: a model that
    always saw it would learn to refuse every other wording.
    """
    questions: dict[str, list[str]] = defaultdict(list)
    for each in examples:
        questions[each.response] += [each.history[-1]] * (each.answerable is not False)

    def entry(example: Example) -> str:
        own, answer = example.history[-1], example.response
        if len(_content(answer)) < _STANDS_ALONE:
            return f"{as_sentence(own)} {answer}"
        other = next((each for each in questions[answer] if each != own), None)
        return f"{as_sentence(other)} {answer}" if other else answer

    entries = {at: entry(e) for at, e in enumerate(examples) if e.answerable is not False}
    if not (texts := list(entries.values())):
        return list(examples)
    search = WordSearch(texts)
    return [
        replace(e, knowledge=entries.get(at) or texts[_scores(search, e.history).argmax()])
        for at, e in enumerate(examples)
    ]


def labelled(example: Example, templates: Sequence[str]) -> Example:
    """A row is answerable unless it says otherwise, and then needs no response."""
    turn = example.history[-1]
    response = example.response or fallback_reply(templates, turn, Random(turn))
    return replace(example, response=response, answerable=example.answerable is not False)


def negatives(
    examples: Sequence[Example], passages: Sequence[str], templates: Sequence[str], random: Random
) -> Iterator[Example]:
    """Each question again, beside another passage that lacks its answer."""
    search = WordSearch(passages)
    for example in examples:
        if not example.answerable or is_small_talk(example.history[-1]):
            continue
        others = random.sample(range(len(passages)), min(_CANDIDATES, len(passages)))
        if random.random() < _SIMILAR_SHARE:
            others = [*best(_scores(search, example.history), _CANDIDATES), *others]
        answer = _content(example.response)
        for passage in (passages[index] for index in others):
            may_answer = len(answer & _content(passage)) > _ANSWERED * len(answer)
            if passage != example.knowledge and not may_answer:
                reply = fallback_reply(templates, example.history[-1], Random(random.random()))
                yield Example(example.history, reply, {}, example.conversation, passage, False)
                break


def _scores(search: WordSearch, history: Sequence[str]) -> np.ndarray:
    turns = zip(reversed(history), _TURN_WEIGHTS, strict=False)
    scores = [weight * search.scores(turn[-_QUERY_CHARACTERS:]) for turn, weight in turns]
    return np.sum(scores, axis=0, dtype=float)


def _content(text: str) -> set[str]:
    return set(filter(is_content_word, re.findall(r"\w+", text.lower())))
