"""A study's launch, settings and router, with no browser."""

import json
import shutil
import signal
import socket
import threading
from pathlib import Path
from types import SimpleNamespace

import pytest
import requests

from cdg_parlai import CdgError
from cdg_parlai.crowdsourcing import definitions
from cdg_parlai.crowdsourcing.command import Crowd
from cdg_parlai.crowdsourcing.study import Study
from tests.launches import BRISK, running, spare_port
from tests.studies import (
    SYSTEMS,
    carelessly,
    designed,
    rate,
    ticks_for,
    write_replies,
    write_systems,
)

pytest.importorskip("cdg_parlai.compat.mephisto", reason="run: make crowd")

LIKERT = ["likert", "--replies", *SYSTEMS]
RELEASED = Path(__file__).with_name("release") / "e30e4c8" / "study"


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_systems()


@pytest.fixture
def warnings(monkeypatch):
    monkeypatch.setattr("parlai.utils.logging.warning", (messages := []).append)
    return messages


@pytest.fixture
def launch(monkeypatch):
    """Runs the command up to its launch, and returns the study and config that it would run."""

    def stop_short(*arguments):
        found = []
        monkeypatch.setattr("cdg_parlai.crowdsourcing.launch.run", lambda *each: found.extend(each))
        Crowd._run_args(list(arguments))
        return found[0], found[-1]

    return stop_short


def post(url, action, **sent):
    study = requests.get(f"{url}welcome").json()["study"]
    return requests.post(f"{url}desk/{action}", json={"study": study} | sent)


def rate_all(url, rater):
    view = post(url, "open", rater=rater).json()
    while page := view["page"]:
        view = post(url, "submit", rater=rater, page=page["number"], ticks=ticks_for(page)).json()
    post(url, "thanked", rater=rater)
    return view


def test_the_release_s_study_resumes_to_its_end_and_into_mephisto_s_database(warnings, capsys):
    from mephisto.abstractions.databases.local_database import LocalMephistoDB
    from mephisto.tools.data_browser import DataBrowser

    shutil.copytree(RELEASED, "study")
    Crowd._run_args(["likert", "--dry-run"])
    assert warnings == ["study does not say if it had --overrides; if so, give them now"]
    with running(spare_port(), "likert", "--overrides", *BRISK, "completion_code=C0DE") as url:
        assert (view := rate_all(url, "Ada"))["pagesSent"] == 2, "as she had"
        assert (view["code"], rate_all(url, "Cy")["code"]) == ("C0DE", "C0DE")
    assert "Raters who count: 3" in capsys.readouterr().out
    assert len(Study.open(Path("study")).submissions) == 6
    for file in RELEASED.glob("submissions/*"):
        assert Path("study/submissions", file.name).read_bytes() == file.read_bytes()
    browser = DataBrowser(LocalMephistoDB("study/mephisto/database.db"))
    units = browser.get_units_for_task_name("cdg_parlai_likert")
    pages = [browser.get_data_from_unit(unit)["data"]["outputs"] for unit in units]
    assert [(each["rater"], each["page"]) for each in pages] == [("Cy", 0), ("Cy", 1)]


def test_the_router_gives_its_own_page_and_calls_and_refuses_the_rest(monkeypatch, warnings):
    def refused(status, message, response):
        assert (response.status_code, message in response.text) == (status, True)

    flags = ["--raters", "1", "--public-url", f"https://localhost:{spare_port()}/rate"]
    with running(spare_port(), *LIKERT, *flags, "--overrides", *BRISK) as url:
        assert "/rate/ should lead to http://127.0.0.1:" in warnings[0]
        assert requests.get(url, headers={"Host": "other.example"}).status_code == 400
        for path in ("study.json", "definitions.yaml", "..%2Fdesk.py", "download_file/a", "docs"):
            assert requests.get(url + path).status_code == 404
        assert requests.post(f"{url}desk/progress", json={}).status_code == 404
        refused(400, "could not be read", requests.post(f"{url}desk/open", data="{}"))
        refused(400, "could not be read", requests.post(f"{url}desk/open", json=[]))
        refused(400, "could not be read", post(url, "open", rater="a", page=True))
        refused(400, "could not be read", post(url, "open", rater="a", other=1))
        refused(409, "another study", post(url, "open", rater="a", study="0"))
        refused(400, "from Prolific", post(url, "open", rater="{{%PROLIFIC_PID%}}"))
        refused(400, "not part of the study", post(url, "open", rater="a", task="HIT"))
        for name in (" ", "a\nb", "\ud800", "a" * 101):
            refused(400, "give a name", post(url, "open", rater=name))
        assert not Path("study/seats").exists()
        Path("study/seats").write_text("A file is in the way, as a full disk would be.")
        refused(500, "on our side", post(url, "open", rater="a"))
        Path("study/seats").unlink()
        assert rate_all(url, "a")["pagesSent"] == 1


def test_the_router_knows_a_proxy_that_passes_its_own_host_on():
    from starlette.testclient import TestClient

    from cdg_parlai.crowdsourcing.router import create_app

    client = TestClient(create_app(None, {}, "https://rate.example/a/", bool))
    assert client.get("https://rate.example/").status_code == 200
    assert client.get("https://other.example/").status_code == 400


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_ends_a_study_with_its_table(number, monkeypatch, capsys):
    if threading.current_thread() is not threading.main_thread():
        pytest.skip("only the main thread hears signals")
    monkeypatch.setattr(
        "cdg_parlai.crowdsourcing.crowds.LinkCrowd.invite", lambda *_: signal.raise_signal(number)
    )
    shutil.copytree(RELEASED, "study")
    before = signal.signal(number, own := lambda *_: pytest.fail("the study let it through"))
    try:
        Crowd._run_args(["likert", "--port", "0"])
    finally:
        assert signal.signal(number, before) is own
    said = capsys.readouterr().out
    assert "2 pages are still to be rated" in said
    assert "| Agreement | 0.89 |" in said


def test_a_study_keeps_its_settings_until_they_are_given_again(launch, warnings):
    write_systems(attributes={"tone": "wry", "emotion": "fear", "act": "inform"})
    entry = {"meaning": "Dry.", "example": "no"}
    Path("own.yaml").write_text(json.dumps({"Tone": {"Wry": entry}, "emotion": {"fear": entry}}))
    flags = [
        "--port",
        "0",
        "--raters",
        "2",
        "--failed-share",
        "1",
        "--public-url",
        "https://a.test",
    ]
    overrides = ["completion_code=007", "instructions=[Be fair.]", "mephisto.task.task_reward=0.5"]
    study, _ = launch(*LIKERT, *flags, "--overrides", *overrides)
    assert warnings == ["raters get no definition of tone=wry; give them with --definitions"]
    rate(study, "careless", lambda block: carelessly(block.texts))
    launch("likert", "--definitions", "own.yaml", "--overrides", "mephisto.task.task_reward=0.75")
    Path("own.yaml").unlink()

    study, config = launch("likert")
    assert (config.completion_code, config.instructions) == ("007", ["Be fair."])
    assert config.mephisto.task.task_reward == 0.75
    kept = [study.settings[key] for key in ("port", "raters", "failed_share", "public_url")]
    assert (kept, len(warnings)) == ([0, 2, 1, "https://a.test/"], 1)
    shown = definitions.explained(study.items[0].attributes, definitions.of(study))
    assert sorted(each["meaning"][:4] for each in shown) == ["Dry.", "Dry.", "The "]
    Crowd._run_args(["analyse"])
    assert json.loads(Path("study/results.json").read_text())["raters"] == 1


def test_a_failed_rater_s_pages_are_still_to_be_collected(launch, capsys):
    study, _ = launch(*LIKERT, "--port", "0", "--raters", "1")
    rate(study, "careless", lambda block: carelessly(block.texts))
    capsys.readouterr()
    Crowd._run_args(["likert", "--dry-run"])
    assert "To collect: 24 ratings on 1 pages" in capsys.readouterr().out


def test_a_study_s_design_and_sources_may_not_change(launch):
    launch(*LIKERT, "--port", "0")
    with pytest.raises(CdgError, match="with --seed 0, not 1"):
        launch("likert", "--seed=1")
    write_replies(SYSTEMS[0], "other")
    with pytest.raises(CdgError, match=r"alpha_system\.jsonl has changed"):
        launch("likert")


def test_models_reply_to_their_tasks_examples_and_a_dry_run_gives_the_cost(model_file, capsys):
    models = ["--models", model_file, f"{model_file} --guidance 0"]
    overrides = ["mephisto.task.task_reward=0.5", "mephisto.task.maximum_units_per_worker=1"]
    Crowd._run_args(["likert", *models, "-ne", "6", "--dry-run", "--overrides", *overrides])
    said = capsys.readouterr().out
    assert "on 10 pages. Raters needed: 10. At $0.50 a page it costs $5.00" in said
    assert not Study.exists(Path("study"))


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("mephisto.task.rewad=1", r"mephisto\.task\.rewad"),
        ("mephisto/architect=heroku", "leave out mephisto/architect.*--public-url"),
        ("absence_seconds=0", "absence_seconds is 0.0; it should be at least 1"),
        ("instructions=['${none}']", "'none' not found"),
        ("mephisto/provider=mturk", "MTurk needs --public-url"),
    ],
)
def test_a_faulty_override_says_what_to_do(override, message):
    with pytest.raises(CdgError, match=message):
        Crowd._run_args([*LIKERT, "--overrides", override])
    assert not Study.exists(Path("study"))


def test_an_override_that_does_nothing_is_named(launch, warnings):
    launch(*LIKERT, "--port", "0", "--overrides", "mephisto.task.force_rebuild=true")
    assert warnings == ["--overrides: mephisto.task.force_rebuild has no effect on a study"]


def test_a_damaged_database_is_named():
    Path("study/mephisto").mkdir(parents=True)
    Path("study/mephisto/database.db").write_text("It is no database." * 100)
    with pytest.raises(CdgError, match=r"cannot open .*database\.db"):
        Crowd._run_args([*LIKERT, "--port", "0"])


def test_by_default_an_abandoned_page_is_offered_within_half_a_minute(launch):
    from cdg_parlai.crowdsourcing.launch import _BEATS

    _, config = launch(*LIKERT, "--port", "0")
    assert config.absence_seconds * (1 + 1 / _BEATS) < 30


def test_a_busy_port_says_what_to_do():
    with socket.create_server(("127.0.0.1", 0)) as busy, pytest.raises(CdgError, match="--port"):
        Crowd._run_args([*LIKERT, "--port", str(busy.getsockname()[1])])


def test_the_pairs_load_in_parlais_acute_eval():
    from parlai.crowdsourcing.tasks.acute_eval.acute_eval_runner import AcuteEvalRunner

    designed("pairwise")
    Crowd._run_args(["analyse"])
    wording = dict.fromkeys(("s1_choice", "s2_choice", "eval_question"), "")
    blueprint = SimpleNamespace(pairings_filepath="study/acute_pairs.jsonl", **wording)
    runner = SimpleNamespace(args=SimpleNamespace(blueprint=blueprint), desired_tasks=[])
    AcuteEvalRunner._load_conversation_data(runner)
    assert len(runner.desired_tasks) == 4
    assert runner.desired_tasks[0]["task_specs"]["model_left"]["name"] in SYSTEMS
