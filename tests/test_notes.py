"""The model-written notes, and the passages drawn from them."""

from collections import defaultdict
from statistics import fmean

import pytest

from cdg_parlai.core.small_talk import is_small_talk
from cdg_parlai.tasks import notes
from cdg_parlai.tasks.fallback_replies import TEMPLATES

FOLDS = ("train", "valid", "test")


@pytest.fixture(scope="module")
def examples():
    return list(notes.load("train", TEMPLATES))


def test_no_note_is_in_two_folds():
    openings = [note.opening for fold in FOLDS for note in notes.read(fold)]
    assert len(set(openings)) == len(openings) == 400


def test_a_turn_is_answerable_just_when_the_passage_shows_its_fact(examples):
    sentences = defaultdict(list)
    for fact in (fact for note in notes.read("train") for fact in note.facts):
        for question in fact.questions:
            sentences[question].append(fact.sentence)
    for example in examples:
        turn = example.history[-1]
        is_shown = any(sentence in example.knowledge for sentence in sentences[turn])
        assert example.answerable == (is_shown or is_small_talk(turn)), turn


def test_recalling_a_question_cannot_give_its_verdict(examples):
    verdicts = defaultdict(set)
    for example in examples:
        verdicts[example.history[-1]].add(example.answerable)
    assert fmean(len(verdicts[each.history[-1]]) == 2 for each in examples) > 0.4
    assert 0.5 < fmean(each.answerable for each in examples) < 0.56


def test_it_trains_beside_the_films(train_fallback, load):
    both = "cdg_parlai:cmu_dog_unanswerable,cdg_parlai:notes"
    assert load(train_fallback(task=both)).training_data["task"] == both
