"""Studies from launch to table, with scripted raters in headless Chromium."""

import json
import os
import shutil
import subprocess
import sys
from collections import Counter
from contextlib import ExitStack, contextmanager
from itertools import count
from pathlib import Path
from random import Random

import psutil
import pytest
import requests
from playwright.sync_api import expect

from cdg_parlai import CdgError
from cdg_parlai.crowdsourcing.command import Crowd
from cdg_parlai.crowdsourcing.seats import read_seats
from cdg_parlai.crowdsourcing.study import Study
from cdg_parlai.reporting.command import Report
from tests.agents import as_model
from tests.launches import (
    BRISK,
    expect_sent,
    fill,
    is_listening,
    printed_after,
    running,
    sign_in,
    spare_port,
    submit,
)
from tests.serving import wait_until
from tests.studies import MARKUP, SYSTEMS, write_systems

pytest.importorskip("cdg_parlai.compat.mephisto", reason="run: make crowd")

NGINX = shutil.which("nginx", path=f"{os.environ['PATH']}:/usr/sbin")
DOCS = Path(__file__).parents[1] / "docs" / "human-evaluation.md"
FOLDER = Path("Ann's rating study")
CODE, PAGES = "12E45678", 2


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path))  # where Mephisto has been told nothing
    expect.set_options(timeout=30_000)


@contextmanager
def launched(*arguments):
    command = [Path(sys.executable).with_name("cdg-parlai"), "crowd", *arguments, "--study", FOLDER]
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, **pipes) as process:
        try:
            process.said = ""
            while "Raters go to" not in process.said:
                line = process.stdout.readline()
                assert line, process.said
                process.said += line
            yield process
        finally:
            process.kill()


def overhear(page):
    """Returns a check that none of some names reached the page, nor anything from elsewhere."""
    received, addresses = [], []

    def relay(route):
        addresses.append(route.request.url)
        received.append((response := route.fetch()).text())
        route.fulfill(response=response)

    def assert_blind(url, *names):
        page.unroute_all(behavior="wait")
        for sign in ("<noscript>", "pageForm", '"examples":', '"blocks":'):
            assert sign in "".join(received), "the page, its code and its calls were overheard"
        assert [name for name in names if name in "".join(received)] == []
        assert all(each.startswith(url) for each in addresses)

    page.route("**/*", relay)
    return assert_blind


class Rater:
    """Its `steps` pause wherever the other raters, or a kill, may come between."""

    def __init__(self, browser, url, name, random):
        self.browser, self.url, self.name, self.random = browser, url, name, random
        self.page, self.mishaps = browser.new_context().new_page(), []
        self.page.goto(url)
        sign_in(self.page, name.title())

    def steps(self):
        for sent in range(PAGES):
            expect_sent(self.page, sent)
            expect(self.page.get_by_text(f"with this one: {PAGES - sent}.")).to_be_visible()
            replies = fill(self.page, ticked := self.random.randint(1, 8))
            yield from self.mishap(self.reload, self.go_back, self.close, self.close_offline)
            expect(self.page.locator("input:checked")).to_have_count(ticked)
            assert fill(self.page) == replies
            yield from self.mishap(self.send_twice, self.send_offline, self.lose_the_answer)
            expect_sent(self.page, sent + 1)
            if sent + 1 < PAGES:
                yield from self.mishap(self.reload, self.go_back, self.close)
        expect(self.page.locator("#code")).to_contain_text(CODE)

    def mishap(self, *kinds):
        self.mishaps.append((kind := self.random.choice(kinds)).__name__)
        yield from kind()

    def reload(self):
        yield
        self.page.reload()

    def go_back(self):
        yield
        self.page.go_back()
        if self.page.url == "about:blank":
            self.page.go_forward()

    def close(self):
        context = self.page.context
        self.page.close()
        yield
        context.set_offline(False)
        self.page = context.new_page()
        self.page.goto(self.url)
        sign_in(self.page, f" {self.name.upper()}")

    def close_offline(self):
        self.page.context.set_offline(True)
        yield from self.close()

    def send_twice(self):
        yield
        self.page.locator("form").evaluate("form => [form.requestSubmit(), form.requestSubmit()]")

    def send_offline(self):
        self.page.context.set_offline(True)
        submit(self.page)
        expect(self.page.get_by_role("alert")).to_contain_text("The connection is lost")
        yield
        self.page.context.set_offline(False)

    def lose_the_answer(self):
        yield
        self.page.route("**/submit", lambda route: (route.fetch(), route.abort()), times=1)
        submit(self.page)


def test_five_unsteady_raters_and_a_kill_leave_every_rating_once(browser, capsys):
    write_systems(PAGES)
    random, port = Random(0), spare_port()
    flags = ["--replies", *SYSTEMS, "--page-size", "1", "--port", str(port), "--overrides"]
    flags += [*BRISK, f"completion_code={CODE}", "instructions=[Take your time.]"]
    with ExitStack() as stack:
        study = stack.enter_context(launched("likert", *flags, "mephisto.task.task_reward=0.5"))
        assert "60 ratings on 10 pages. Raters needed: 5. At $0.50 a page" in study.said
        sockets = psutil.Process(study.pid).net_connections()
        assert [each.laddr for each in sockets if each.status == "LISTEN"] == [("127.0.0.1", port)]
        with pytest.raises(CdgError, match="is being rated already"):
            Crowd._run_args(["likert", "--study", str(FOLDER), "--port", "0"])

        names = ["ann", "bo", "cy", "di", "ed"]
        raters = [Rater(browser, f"http://127.0.0.1:{port}/", name, random) for name in names]
        at_work, kill_at = {rater: rater.steps() for rater in raters}, random.randint(12, 18)
        for step in count():
            if step == kill_at:
                study.kill()
                study.wait()
                assert 0 < len(Study.open(FOLDER).submissions) < 10
                stack.enter_context(running(port, "likert", "--study", str(FOLDER)))
                assert "At $0.50 a page" in capsys.readouterr().out
            rater = random.choice(list(at_work))
            if next(at_work[rater], "done") == "done":
                del at_work[rater]
                if not at_work:
                    break
                rater.page.go_back()
                rater.page.reload()
                expect(rater.page.get_by_role("status")).to_contain_text("Thank you")

    table = capsys.readouterr().out
    assert step > kill_at
    assert len({kind for rater in raters for kind in rater.mishaps}) == 7
    for rater in raters:
        expect(rater.page.locator("#code")).to_have_text(f"Your completion code is {CODE}")
        expect(rater.page.locator("details")).to_contain_text("Take your time.")
        expect(rater.page.locator("#notice")).not_to_contain_text("lost")
        rater.page.context.close()
    rows = map(json.loads, (FOLDER / "ratings.jsonl").read_text().splitlines())
    given = Counter((r["rater"], r["item"], r["system"], r["question"]) for r in rows)
    assert (len(given), set(given.values())) == (60, {1})
    assert "| alpha_system.jsonl | 3.00 (3.00 to 3.00) | 3.00" in table
    assert "| Agreement | 1.00 | 1.00 | 1.00 |" in table


@contextmanager
def behind_nginx(port, monkeypatch):
    """The docs' own `location`, under a self-signed certificate. Yields the public address."""
    location = DOCS.read_text().partition("```nginx\n")[2].partition("```")[0]
    path, outer, here = location.split()[1], spare_port(), Path.cwd()
    certify = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key.pem"
    certify += " -out cert.pem -subj /CN=localhost -addext subjectAltName=DNS:localhost"
    subprocess.run(certify.split(), check=True, capture_output=True)
    monkeypatch.setenv("REQUESTS_CA_BUNDLE", str(here / "cert.pem"))
    kinds = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    Path("nginx.conf").write_text(
        "daemon off; master_process off; pid nginx.pid; events {} http { access_log off; "
        + "".join(f"{kind}_temp_path {kind}; " for kind in kinds)
        + f"server {{ listen 127.0.0.1:{outer} ssl; "
        + "ssl_certificate cert.pem; ssl_certificate_key key.pem; "
        + location.replace("3000", str(port))
        + "} }"
    )
    with subprocess.Popen([NGINX, "-p", here, "-c", "nginx.conf", "-e", "stderr"]) as nginx:
        try:
            wait_until(lambda: nginx.poll() is not None or is_listening(outer))
            yield f"https://localhost:{outer}{path}"
        finally:
            nginx.kill()


@pytest.mark.skipif(not (NGINX and shutil.which("openssl")), reason="needs nginx and openssl")
def test_behind_a_proxy_prolific_s_address_leads_to_the_code(browser, monkeypatch, capsys):
    def arrive(participant):
        window = {"viewport": {"width": 360, "height": 700}, "ignore_https_errors": True}
        page = stack.enter_context(browser.new_context(**window)).new_page()
        page.assert_blind = overhear(page) if participant == "5f0a" else None
        filled = address.replace("{{%PROLIFIC_PID%}}", participant)
        page.goto(filled.replace("{{%SESSION_ID%}}", "61be"))
        return page

    write_systems(2, knowledge=f"Ada sails. {MARKUP}", attributes={})
    port, warnings = spare_port(), []
    monkeypatch.setattr("parlai.utils.logging.warning", warnings.append)
    flags = ["--replies", *SYSTEMS, "--raters", "1", "--overrides", *BRISK, "completion_code=C0DE"]
    with ExitStack() as stack:
        url = stack.enter_context(behind_nginx(port, monkeypatch))
        with running(port, "pairwise", *flags, "--public-url", url):
            address = printed_after("The address for Prolific is", capsys)
            assert requests.get(f"{url}download_file/study.json").status_code == 404

            leaver = arrive("5f09")
            fill(leaver, 3)
            wait_until(lambda: len(read_seats(Path("study"))["5f09"].ticks) == 3)
            leaver.context.close()
            leaver = arrive("5f09")  # in another browser
            expect(leaver.locator("input:checked")).to_have_count(3)
            leaver.context.close()
            page = arrive("5f0a")
            expect(page.locator("article, button").first).to_be_visible()
            if page.get_by_role("button", name="Open it").count():  # unless it was free on arrival
                page.get_by_role("button", name="Open it").click()

            expect(page.locator("#code")).to_be_hidden()
            submit(page)
            expect(page.locator("input:invalid")).to_have_count(24)
            assert sum(MARKUP in text for text in fill(page)) == 2
            expect(page.locator("blockquote").first).to_have_text(f"Ada sails. {MARKUP}")
            expect(page.locator("img, b")).to_have_count(0)
            assert page.evaluate("document.documentElement.scrollWidth") <= 360
            page.assert_blind(url, "alpha_", "beta_", "C0DE")
            submit(page)
            expect(page.locator("#code")).to_have_text("Your completion code is C0DE")
    assert warnings == []
    assert list(Study.open(Path("study")).submissions) == [(0, "5f0a")]
    assert "| human-likeness | 100% (16% to 100%) | 0.5 | 2 to 0 |" in capsys.readouterr().out


def test_a_chat_study_talks_to_the_live_model_and_reaches_the_report(
    browser, load, model_file, capsys
):
    for suffix in ("", ".opt", ".dict"):
        shutil.copy(model_file + suffix, f"gamma_system{suffix}")
    flags = ["--attributes", "emotion=anger", "--turns", "2", "-ne", "1", "--overrides", *BRISK]
    bot, history = as_model(load()), []
    with (
        browser.new_context() as context,
        running(spare_port(), "chat", "--models", "gamma_system --dtype fp32", *flags) as url,
    ):
        assert_blind = overhear(page := context.new_page())
        page.goto(url)
        box = sign_in(page, "Ann").get_by_label("Your message")
        expect(page.locator("section")).to_contain_text("The bot, not you, is trying to show")
        expect(page.locator("section")).to_contain_text("anger" + "The speaker is annoyed")
        for text, blocks in (("I got the job!", 1), (MARKUP, 3)):  # the check follows the last
            expect(box).to_be_focused()
            page.keyboard.insert_text(text)
            page.reload()
            expect(box).to_have_value(text)
            page.keyboard.press("Enter")
            expect(page.locator("article")).to_have_count(blocks)
            history += [text, bot.reply([*history, text], {"emotion": "anger"}).text]
            assert fill(page) == history[1::2]
        page.locator("fieldset").nth(1).get_by_label("5 Fully").check()
        assert_blind(url, "gamma")
        submit(page)
        expect(page.get_by_role("status")).to_contain_text("Thank you")
    assert "| gamma_system --dtype fp32 | 1.00 | 3.00 | 1.00 |" in capsys.readouterr().out
    rows = list(map(json.loads, Path("study/means.jsonl").read_text().splitlines()))
    assert [[*row["history"], row["response"]] for row in rows] == [history[:2], history]
    report = Report.main(ratings="study/means.jsonl", metrics="")
    assert report["agreement"]["fluency"]["count"] == 2
