"""Studies on real Mephisto, from launch to table, with scripted raters in headless Chromium."""

import json
import shutil
import signal
import socket
import subprocess
import sys
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from types import SimpleNamespace

import psutil
import pytest
import requests
from playwright.sync_api import expect

from cdg_parlai import CdgError
from cdg_parlai.crowdsourcing.command import Crowd
from cdg_parlai.crowdsourcing.study import Study
from cdg_parlai.reporting.command import Report
from tests.agents import as_model
from tests.studies import MARKUP, SYSTEMS, preferred, write_replies, write_systems

pytestmark = pytest.mark.skipif(not find_spec("mephisto"), reason="run: make crowd")


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path))  # where Mephisto has been told nothing


@contextmanager
def launched(*arguments):
    command = [Path(sys.executable).with_name("cdg-parlai"), "crowd", *arguments, "--port", "0"]
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, **pipes) as process:
        try:
            said = ""
            while "Raters go to" not in said:
                line = process.stdout.readline()
                assert line, said
                said += line
            family = [own := psutil.Process(process.pid), *own.children(recursive=True)]
            yield SimpleNamespace(process=process, family=family, said=said, url=said.split()[-1])
        finally:
            process.kill()


def ended(study):
    """The rest of its output. No process of its own may be left."""
    said = study.process.communicate(timeout=60)[0]
    _, alive = psutil.wait_procs(study.family, timeout=10)
    assert [each for each in alive if each.status() != psutil.STATUS_ZOMBIE] == []
    return said


def sign_in(visit, study, name, **window):
    page = visit(study.url, **window)
    page.on("requestfinished", lambda request: page.received.append(request.response().text()))
    page.get_by_label("Your name").fill(name)
    page.keyboard.press("Enter")
    return page


def fill(page, sent=0):
    """Returns the replies on the page that follows `sent` others."""
    expect(page.get_by_text(f"Pages that you have sent: {sent}")).to_be_visible()
    for block in page.locator("article").all():
        choice = preferred(block.locator(".reply").all_text_contents())
        for question in block.locator("fieldset").all():
            question.get_by_role("radio").nth(choice - 1).check()
    return [text for text in page.locator(".reply").all_text_contents() if "reading" not in text]


def submit(page, is_last=False):
    page.get_by_role("button", name="Submit").dblclick()
    if is_last:
        expect(page.get_by_role("status")).to_contain_text("Thank you")


def assert_blind(page, study, *names):
    received = "".join(page.received) + requests.get(f"{study.url}bundle.js").text
    for sign in ("<noscript>", '"init_task_data":', '"examples":', '"handles":'):
        assert sign in received, "the page, the unit, the config and the socket were all overheard"
    assert [name for name in names if name in received] == []
    assert all(each.startswith(study.url) for each in page.fetched)


def test_a_likert_study_that_is_killed_resumes_and_ends_in_a_table(visit):
    write_systems()
    with launched("likert", "--replies", *SYSTEMS, "--page-size", "2", "--raters", "2") as study:
        assert "48 ratings on 4 pages" in study.said
        assert "costs $5.00" in study.said
        page = sign_in(visit, study, "Ann")
        page.get_by_role("button", name="Submit").click()
        expect(page.locator("input:invalid")).to_have_count(len(page.locator("input").all()))
        first = fill(page)
        assert sum(MARKUP in text for text in first) == 2
        expect(page.locator("img, b")).to_have_count(0)
        page.reload()
        expect(page.locator("input:checked")).to_have_count(15)
        submit(page)
        fill(page, sent=1)
        assert_blind(page, study, "alpha_", "beta_")
        study.process.kill()
        ended(study)
    assert list(Study.open(Path("study")).submissions) in ([(0, "ann")], [(1, "ann")])

    with launched("likert") as study:
        assert "36 ratings on 3 pages" in study.said
        page = sign_in(visit, study, " ANN")
        assert set(fill(page, sent=1)).isdisjoint(first)
        submit(page, is_last=True)
        expect(sign_in(visit, study, "ann").get_by_role("status")).to_contain_text("nothing more")
        page = sign_in(visit, study, "Bo")
        for sent in range(2):
            fill(page, sent)
            submit(page, is_last=sent == 1)
        table = ended(study)
    assert study.process.returncode == 0
    assert "| alpha_system.jsonl | 3.00 (3.00 to 3.00) | 3.00" in table
    assert "| Agreement | 1.00 | 1.00 | 1.00 |" in table
    assert len(Path("study/ratings.jsonl").read_text().splitlines()) == 48

    with pytest.raises(CdgError, match="with --seed 0, not 1"):
        Crowd._run_args(["likert", "--seed=1"])
    write_replies(SYSTEMS[0], "other")
    with pytest.raises(CdgError, match=r"alpha_system\.jsonl has changed"):
        Crowd._run_args(["likert"])


def test_a_pairwise_study_listens_on_loopback_and_stops_cleanly(visit):
    write_systems(knowledge=f"Ada sails. {MARKUP}", attributes={})
    with launched("pairwise", "--replies", *SYSTEMS) as study:
        sockets = [each for own in study.family for each in own.net_connections()]
        assert [each.laddr.ip for each in sockets if each.status == "LISTEN"] == ["127.0.0.1"]
        assert requests.get(study.url, headers={"Host": "other.example"}).status_code == 403
        assert requests.get(f"{study.url}download_file/study.json").status_code == 403
        page = sign_in(visit, study, "Ann", width=360)
        fill(page)
        expect(page.locator("blockquote").first).to_have_text(f"Ada sails. {MARKUP}")
        assert page.evaluate("document.documentElement.scrollWidth") <= 360
        submit(page, is_last=True)
        assert_blind(page, study, "alpha_", "beta_")
        fill(sign_in(visit, study, "Bo"))  # still at work when the study stops
        study.process.send_signal(signal.SIGTERM)
        table = ended(study)
    assert "4 pages are still to be rated" in table
    assert "| beta_system.jsonl | human-likeness | 100% (40% to 100%) | 0.12 | 4 to 0 |" in table


def test_the_pairs_load_in_parlais_acute_eval():
    import cdg_parlai.compat.mephisto  # noqa: F401, I001
    from parlai.crowdsourcing.tasks.acute_eval.acute_eval_runner import AcuteEvalRunner

    from tests.studies import designed

    write_systems()
    designed("pairwise")
    Crowd._run_args(["analyse"])
    wording = dict.fromkeys(("s1_choice", "s2_choice", "eval_question"), "")
    blueprint = SimpleNamespace(pairings_filepath="study/acute_pairs.jsonl", **wording)
    runner = SimpleNamespace(args=SimpleNamespace(blueprint=blueprint), desired_tasks=[])
    AcuteEvalRunner._load_conversation_data(runner)
    assert len(runner.desired_tasks) == 4
    assert runner.desired_tasks[0]["task_specs"]["model_left"]["name"] in SYSTEMS


def test_a_chat_study_talks_to_the_live_model_and_reaches_the_report(visit, load, model_file):
    for suffix in ("", ".opt", ".dict"):
        shutil.copy(model_file + suffix, f"gamma_system{suffix}")
    flags = ["--attributes", "emotion=anger", "--turns", "2", "-ne", "1"]
    bot, history = as_model(load()), []
    with launched("chat", "--models", "gamma_system --dtype fp32", *flags) as study:
        page = sign_in(visit, study, "Ann")
        for text, count in (("I got the job!", 1), (MARKUP, 3)):  # the check follows the last
            page.get_by_label("Your message").fill(text)
            page.keyboard.press("Enter")
            expect(page.locator("article")).to_have_count(count)
            history += [text, bot.reply([*history, text], {"emotion": "anger"}).text]
            assert fill(page) == history[1::2]
        page.locator("fieldset").nth(1).get_by_label("5 Fully").check()
        assert_blind(page, study, "gamma")
        submit(page, is_last=True)
        assert "| gamma_system --dtype fp32 | 1.00 | 3.00 | 1.00 |" in ended(study)
    rows = list(map(json.loads, Path("study/means.jsonl").read_text().splitlines()))
    assert [[*row["history"], row["response"]] for row in rows] == [history[:2], history]
    assert (
        Report.main(ratings="study/means.jsonl", metrics="")["agreement"]["fluency"]["count"] == 2
    )


def test_models_reply_to_their_tasks_examples_and_a_dry_run_gives_the_cost(model_file, capsys):
    models = ["--models", model_file, f"{model_file} --guidance 0"]
    cheap = ["--overrides", "mephisto.task.task_reward=0.5"]
    Crowd._run_args(["likert", *models, "-ne", "6", "--port", "0", "--dry-run", *cheap])
    assert "on 10 pages. Raters needed: 5. At $0.50 a page it costs $5.00" in (
        capsys.readouterr().out
    )
    assert not Study.exists(Path("study"))


def test_the_settings_for_mturk_compose():
    from cdg_parlai.crowdsourcing import launch

    page = (Path(__file__).parents[1] / "docs" / "human-evaluation.md").read_text()
    overrides = page.partition("\n    --overrides ")[2].partition("\n")[0].split()
    config = launch.configure({"protocol": "likert", "overrides": overrides}).mephisto
    assert config.provider._provider_type == "mturk_sandbox"
    assert config.architect._architect_type == "heroku"


def test_a_busy_port_and_a_mistyped_setting_say_what_to_do():
    write_systems()
    study = ["likert", "--replies", *SYSTEMS]
    with socket.create_server(("127.0.0.1", 0)) as busy, pytest.raises(CdgError, match="--port"):
        Crowd._run_args([*study, "--port", str(busy.getsockname()[1])])
    with pytest.raises(CdgError, match=r"mephisto\.task\.rewad"):
        Crowd._run_args([*study, "--overrides", "mephisto.task.rewad=1"])
