from random import Random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from cdg_parlai import CdgError
from cdg_parlai.core.attributes import Schema, normalise, parse_attributes
from cdg_parlai.methods.combinations import PseudoCombinations, drop_attributes
from tests.test_layout import quick

SEEN = [
    {"emotion": emotion, "act": act}
    for emotion, act in [("joy", "ask"), ("joy", "tell"), ("fear", "tell"), ("rage", "ask")]
]
SCHEMA = Schema({}).extended([*SEEN, {"persona": ("i skate.",)}])


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("", {}),
        (" Act = ASK , emotion=joy,", {"emotion": "joy", "act": "ask"}),
        (
            "persona=I ski, too.| i knit.,act=ask",
            {"act": "ask", "persona": ("I ski, too.", "i knit.")},
        ),
    ],
)
def test_the_flag_reads_as_people_type_it(text, expected):
    assert list(SCHEMA.resolve(parse_attributes(text)).items()) == list(expected.items())


@quick
@given(
    st.dictionaries(st.text("ab_", min_size=1), st.from_regex(r"\w([\w ,.|]*\w)?", fullmatch=True))
)
def test_written_attributes_read_back(attributes):
    assert parse_attributes(",".join(f"{k}={v}" for k, v in attributes.items())) == attributes


@pytest.mark.parametrize("text", ["joy", "emotion=", "=joy", "act=ask,act=tell", "a=b;c=d"])
def test_a_malformed_flag_shows_the_right_form(text):
    with pytest.raises(CdgError, match="emotion=happiness,act=question"):
        parse_attributes(text)


@pytest.mark.parametrize(
    ("attributes", "message"),
    [
        ({"emotion": "jy"}, 'unknown emotion "jy"; this model knows fear, joy, rage'),
        ({"mood": "joy"}, 'unknown attribute "mood"; this model knows emotion, act, persona'),
    ],
)
def test_an_unknown_name_or_value_lists_the_known_ones(attributes, message):
    with pytest.raises(CdgError, match=message):
        SCHEMA.resolve(attributes)


def test_a_message_s_values_may_be_numbers_lists_or_empty():
    message = {"Stars": 5, "persona": ["a", " "], "act": None, "tone": ""}
    assert normalise(message) == {"stars": "5", "persona": ("a",)}


@pytest.mark.parametrize(
    ("allow_unseen", "change_one", "expected"),
    [
        (True, False, {"joy tell", "fear ask", "fear tell", "rage ask", "rage tell"}),
        (True, True, {"joy tell", "fear ask", "rage ask"}),
        (False, False, {"joy tell", "fear tell", "rage ask"}),
        (False, True, {"joy tell", "rage ask"}),
    ],
)
def test_pseudo_combinations_come_once_from_their_pool(allow_unseen, change_one, expected):
    pool = PseudoCombinations(SEEN, allow_unseen, change_one)
    assert sorted(" ".join(each.values()) for each in pool.draw(SEEN[0], 8, Random(0))) == sorted(
        expected
    )
    assert len(pool.draw(SEEN[0], 2, Random(0))) == 2
    assert pool.draw(SEEN[0], 0, Random(0)) == pool.draw({}, 8, Random(0)) == []


def test_the_gold_persona_in_another_order_is_no_pseudo_one():
    personas = [{"persona": each} for each in [("a", "b"), ("b", "a"), ("c", "d")]]
    assert PseudoCombinations(personas, True, True).draw(personas[0], 2, Random(0)) == personas[2:]


def test_dropout_leaves_attributes_out_at_its_rate():
    attributes = dict.fromkeys(map(str, range(1000)), "x")
    assert len(drop_attributes(attributes, 0.2, Random(0))) == pytest.approx(800, abs=40)
