"""Who gets which page, as raters leave, return and fail. The clock is the test's own."""

import json
import shutil
from pathlib import Path
from types import SimpleNamespace

import pytest

from cdg_parlai import CdgError
from cdg_parlai.crowdsourcing import definitions
from cdg_parlai.crowdsourcing.desk import Call, Desk
from cdg_parlai.crowdsourcing.forms import RaterError
from cdg_parlai.crowdsourcing.ratings import ratings
from cdg_parlai.crowdsourcing.roster import Roster, Rules
from cdg_parlai.crowdsourcing.study import Item, Study
from cdg_parlai.engine.checkpoint import Checkpoint
from tests.studies import carelessly, designed, send_page, ticks_for, write_systems

ABSENCE, IDLE = 20, 3600
FOLDER = Path("study")


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def clock():
    return SimpleNamespace(now=0)


@pytest.fixture
def desk_for(clock):
    """With no `pages`, it opens the study that is there, as after a kill."""

    def start(pages=None, raters=1, models=None, attributes=None, **rules):
        if pages:
            write_systems(pages, **({"attributes": attributes} if attributes else {}))
            designed("likert", "--page-size", "1", "--raters", str(raters))
        roster = Roster(Study.open(FOLDER), Rules(ABSENCE, IDLE, **rules), lambda: clock.now)
        return Desk(roster, models or {})

    return start


def number(view):
    return view["page"] and view["page"]["number"]


def test_an_abandoned_page_is_freed_and_one_that_is_watched_is_not(desk_for, clock):
    desk = desk_for(2)
    assert [number(desk.open(Call(name))) for name in "abc"] == [0, 1, None]
    clock.now = ABSENCE - 1
    desk.stay(Call("b"))
    waiting = desk.stay(Call("c"))
    assert (waiting["pagesLeft"], waiting["isWanted"]) == (0, True)
    clock.now = ABSENCE
    offered = desk.stay(Call("c"))
    assert (offered["pagesLeft"], offered["page"]) == (1, None)
    assert [number(desk.open(Call(name))) for name in "cd"] == [0, None]
    assert number(desk.open(Call("a"))) is None, "a had not begun it"


def test_an_open_tab_that_nobody_touches_holds_no_page_for_ever(desk_for, clock):
    desk = desk_for(1)
    desk.open(Call("a"))
    for clock.now in range(0, IDLE, ABSENCE // 2):
        desk.stay(Call("a"))
    assert number(desk.open(Call("b"))) is None
    clock.now = IDLE
    desk.stay(Call("a"))
    assert number(desk.open(Call("b"))) == 0


def test_a_rater_who_returns_has_their_page_and_ticks_even_if_another_has_rated_it(desk_for, clock):
    desk = desk_for(2)
    desk.open(Call("a"))
    desk.stay(Call("a", page=0, ticks={"0/0": 2}))
    desk = desk_for()
    clock.now = IDLE
    send_page(desk, "b")
    page = desk.open(Call("a", page=0, ticks={"0/1": 5}))["page"]
    assert (page["number"], page["ticks"]) == (0, {"0/0": 2, "0/1": 5})
    send_page(desk, "b")
    assert not desk.progress().is_over, "a is at work"
    send_page(desk, "a")
    assert set(Study.open(FOLDER).submissions) == {(0, "a"), (0, "b"), (1, "b")}


def test_five_people_whose_pages_expire_finish_a_study_for_five(desk_for, clock):
    desk = desk_for(3, raters=5)
    for left in (3, 2, 1):
        assert [desk.open(Call(name))["pagesLeft"] for name in "abcde"] == [left] * 5
        clock.now += 2 * IDLE
        for name in "abcde":
            send_page(desk, name)
    assert (desk.progress().missing, len(desk.progress().submissions)) == (0, 15)


def test_a_careless_rater_s_pages_are_offered_again_and_they_are_stopped(desk_for):
    desk = desk_for(5)
    views = [send_page(desk, "careless", carelessly) for _ in range(3)]
    assert list(map(number, views)) == [1, 2, None]
    assert desk.progress().missing == desk_for().progress().missing == 5
    assert [send_page(desk, "careful")["pagesLeft"] for _ in range(5)] == [4, 3, 2, 1, 0]
    assert desk.progress().missing == 0


def test_later_pages_make_up_for_one_slip(desk_for):
    desk, missing = desk_for(5), []
    send_page(desk, "a", carelessly)
    for _ in range(4):
        send_page(desk, "a")
        missing.append(desk.progress().missing)
    assert missing == [5, 5, 5, 0]


def test_a_rater_with_a_limit_gets_the_code_when_they_reach_it(desk_for):
    desk = desk_for(5, most_pages=2, completion_code="C0DE")
    views = [desk.open(Call("a")), send_page(desk, "a"), send_page(desk, "a")]
    assert [(view["pagesLeft"], view["code"]) for view in views] == [(2, ""), (1, ""), (0, "C0DE")]


def test_a_study_waits_for_a_rater_who_has_not_seen_the_code(desk_for, clock):
    desk = desk_for(2, completion_code="C0DE")
    send_page(desk, "a")
    assert desk.thanked(Call("a"))["code"] == "", "a has a page to go"
    clock.now = ABSENCE
    assert send_page(desk, "b")["code"] == desk.thanked(Call("b"))["code"] == "C0DE"
    assert desk.open(Call("latecomer"))["code"] == ""
    clock.now = IDLE - 1
    assert not desk.progress().is_over
    clock.now = IDLE
    assert desk.progress().is_over, "nobody is awaited for ever"
    desk = desk_for(completion_code="C0DE")
    assert not desk.progress().is_over
    assert desk.open(Call("a"))["code"] == "C0DE"
    desk.thanked(Call("a"))
    assert desk.progress().is_over


def test_a_code_that_was_shown_stays_when_another_page_is_freed(desk_for, clock):
    desk = desk_for(2, completion_code="C0DE")
    desk.open(Call("a"))
    send_page(desk, "b")
    desk.thanked(Call("b"))
    clock.now = ABSENCE
    view = desk.open(Call("b"))
    assert (number(view), view["code"]) == (0, "C0DE")


def test_an_incomplete_page_is_refused_and_a_second_submission_changes_nothing(desk_for):
    desk = desk_for(2)
    whole = dict.fromkeys(ticks_for(desk.open(Call("a"))["page"]), 1)
    for last in (None, 0, 4, True, "1", [1]):
        with pytest.raises(RaterError, match="every question"):
            desk.submit(Call("a", page=0, ticks=whole | {"2/0": last}))
    for option in (1, 2):
        view = desk.submit(Call("a", page=0, ticks=dict.fromkeys(whole, option)))
        assert (number(view), view["page"]["ticks"]) == (1, {})
    assert [each.value for each in ratings(Study.open(FOLDER), 1)] == [1] * 6


def test_a_kill_just_after_a_submission_does_not_show_that_page_again(desk_for):
    desk = desk_for(2, raters=2)
    desk.open(Call("a"))
    shutil.copytree("study/seats", "before")
    send_page(desk, "a")
    shutil.copytree("before", "study/seats", dirs_exist_ok=True)
    assert number(desk_for().open(Call("a"))) == 1


def test_a_hit_pays_for_one_page(desk_for):
    view = send_page(desk_for(2), "a", task="HIT1")
    assert (view["isTaskDone"], view["page"]) == (True, None)
    desk = desk_for()
    assert desk.open(Call("a", "HIT1"))["isTaskDone"]
    assert number(desk.open(Call("a", "HIT2"))) == 1


def test_a_chat_outlasts_a_kill_and_a_message_that_is_sent_twice_is_answered_once(desk_for):
    def reply(requests):
        return [SimpleNamespace(text=f"good {len(each.history)}") for each in requests]

    models = {"bot": SimpleNamespace(replier=SimpleNamespace(reply=reply))}
    settings = {"protocol": "chat", "seed": 0, "turns": 2, "raters": 1, "failed_share": 0}
    Study(FOLDER, settings, ["bot"], [Item([], {}, None, {"bot": ""})], [[0]]).save()
    desk = desk_for(models=models)
    desk.open(Call("a"))
    for _ in range(2):
        desk.say(Call("a", page=0, turn=0, text="Hello."))
    with pytest.raises(RaterError, match="finish the chat"):
        send_page(desk, "a")
    for text in (" ", "a" * 1001):
        with pytest.raises(RaterError, match="at most 1000"):
            desk.say(Call("a", page=0, turn=1, text=text))

    desk = desk_for(models=models)
    page = desk.open(Call("a"))["page"]
    assert (page["said"], page["turnsLeft"]) == (["Hello."], 1)
    desk.say(Call("a", page=0, turn=1, text="Bye."))
    send_page(desk, "a")
    last = Study.open(FOLDER).submissions[0, "a"].answers[1]
    assert [*last.history, *last.texts] == ["Hello.", "good 1", "Bye.", "good 3"]


def test_every_value_of_the_corpora_is_defined(desk_for):
    zoo = Path(definitions.__file__).parents[1] / "zoo" / "dailydialog" / "model"
    values = Checkpoint.peek(zoo).attributes
    combinations = [{name: value} for name in values for value in values[name]]
    combinations += [{"persona": ["i ski."]}, {"tone": "wry"}]
    study = Study(FOLDER, {}, [], [Item([], each, None, {}) for each in combinations], [])
    assert (len(combinations), definitions.undefined(study)) == (12, ["tone=wry"])
    page = desk_for(1, attributes={"act": "commissive"}).open(Call("a"))["page"]
    assert "They promise" in page["contexts"][0]["attributes"][0]["meaning"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("tone:\n  wry: [", r"own\.yaml, line 2, should be YAML"),
        ("- tone", r"own\.yaml should be YAML"),
        (
            json.dumps({"tone": {"wry": {"meaning": "Dry."}}}),
            'tone "wry" should have a meaning and',
        ),
    ],
)
def test_a_faulty_file_of_definitions_is_named(text, message):
    Path("own.yaml").write_text(text)
    with pytest.raises(CdgError, match=message):
        definitions.read("own.yaml")
