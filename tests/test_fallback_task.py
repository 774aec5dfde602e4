import runpy
from pathlib import Path
from random import Random

import pytest

from cdg_parlai import CdgError
from cdg_parlai.core.ignorance import sounds_like_fallback
from cdg_parlai.core.small_talk import is_small_talk
from cdg_parlai.tasks import cmu_dog
from cdg_parlai.tasks.fallback_replies import TEMPLATES, topic
from cdg_parlai.tasks.negatives import KINDS, with_negatives
from tests.films import HEROES
from tests.test_tasks import teacher


def heroes(text):
    return {hero for hero in HEROES if hero in text}


def negatives(film_task, **flags):
    return [each for each in teacher(**film_task, **flags).examples if not each.answerable]


def test_only_speakers_who_saw_the_document_reply_and_their_messages_join(film_task):
    examples = teacher(**film_task, cdg_negatives="matched").examples
    replies = {each.response for each in examples if each.answerable and "Ada" in each.knowledge}
    assert replies == {"Hello.", "Someone did. In 1999.", "Ada sails home.", "More sailing."}


@pytest.mark.parametrize("kind", KINDS)
def test_negatives_are_seeded_and_never_cross_a_split(film_task, kind):
    flags = {"cdg_negatives": kind, "datatype": "valid"}
    found = negatives(film_task, **flags)
    assert found == negatives(film_task, seed=7, **flags)
    assert not any("train" in turn or "test" in turn for each in found for turn in each.history)


def test_unseen_films_share_no_film_between_folds(film_task):
    folds = [
        teacher(**film_task, cdg_split="unseen_films", datatype=fold).examples
        for fold in ("train", "valid", "test")
    ]
    films = [heroes(" ".join(e.knowledge + " ".join(e.history) for e in fold)) for fold in folds]
    assert sorted(hero for fold in films for hero in fold) == HEROES


def test_matched_negatives_show_the_same_section_of_another_film(film_task):
    found = [
        each for each in negatives(film_task, cdg_negatives="matched") if len(each.history) == 5
    ]
    assert len(found) == len(HEROES)
    for each in found:
        assert each.knowledge.startswith("In part 1")
        assert heroes(each.knowledge) != heroes(each.history[-1])


def test_realistic_negatives_spare_small_talk_and_some_swap_only_the_last_turn(film_task):
    found = negatives(film_task)
    assert all(heroes(" ".join(each.history)) - heroes(each.knowledge) for each in found)
    assert not any(is_small_talk(each.history[-1]) for each in found)
    late = [each for each in found if len(each.history) == 7]
    keeps_its_passage = {heroes(each.history[4]) == heroes(each.knowledge) for each in late}
    assert keeps_its_passage == {True, False}


def test_a_training_batch_reads_one_passage(film_task):
    served = teacher(**film_task, batchsize=2)
    passages = [served.act()["knowledge"] for _ in range(40)]
    assert passages[::2] == passages[1::2]
    assert len(set(passages)) > 5


def test_a_user_s_templates_replace_ours_and_typed_braces_stay_text(film_task, tmp_path):
    file = tmp_path / "replies.txt"
    file.write_bytes(b"\xef\xbb\xbfNo clue about {topic} :-} {question}\r\n\r\n")
    found = negatives(film_task, cdg_fallback_templates=str(file))
    assert "No clue about Ada :-} What does Ada do in train?" in {each.response for each in found}
    file.write_text("Fine.\nNo clue about {subject}.")
    with pytest.raises(CdgError, match=r"replies\.txt, line 2: unknown placeholder \{subject\}"):
        negatives(film_task, cdg_fallback_templates=str(file))


def test_the_keywords_know_every_template_and_no_plain_answer():
    assert all(map(sounds_like_fallback, TEMPLATES))
    assert not sounds_like_fallback("I know that Nolan directed it.")


@pytest.mark.parametrize(
    ("turn", "expected"),
    [
        ("Did you like Tom Hanks in it?", "Tom Hanks"),
        ("what is the return policy", "return policy"),
        ("Is it?", "that"),
    ],
)
def test_the_topic_is_what_was_asked(turn, expected):
    assert topic(turn) == expected


@pytest.mark.parametrize(
    "turn", ["Hi there, how are you?", "Thanks a lot, bye!", "oh ok", ":)", ""]
)
def test_small_talk_is_recognised(turn):
    assert is_small_talk(turn)


@pytest.mark.parametrize("turn", ["Hi, who is it?", "How is it?", "Is it good?", "why", "几点了"])
def test_a_question_is_no_small_talk(turn):
    assert not is_small_talk(turn)


def test_real_matched_negatives_are_half_and_have_no_position_shortcut(datapath):
    # By path, since ParlAI installs a `projects` package of its own.
    script = runpy.run_path(str(Path(__file__).parents[1] / "projects/fallback/shortcuts.py"))
    turns = cmu_dog.load(datapath, "paper")
    passages = {turn.passage: (int(turn.film), turn.section) for turn in turns["train"]}

    def by_position(kind):
        folds = [
            list(with_negatives(turns[fold], kind, TEMPLATES, Random(fold)))
            for fold in ("train", "valid")
        ]
        assert all(2 * sum(each.answerable for each in fold) == len(fold) for fold in folds)
        return script["fitted"](lambda fold: script["position"](fold, passages), folds[0])(folds[1])

    assert by_position("matched") < 0.55 < by_position("paper")
