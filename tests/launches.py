"""Running studies for the tests, and a scripted rater's hands in a browser."""

import random
import socket
import threading
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from unittest import mock

from playwright.sync_api import expect

from cdg_parlai.crowdsourcing.command import Crowd
from tests.serving import wait_until
from tests.studies import preferred

BRISK = ["absence_seconds=2", "closing_seconds=0"]
_TICK = """(articles, [options, most]) => articles
    .flatMap((article, at) => [...article.querySelectorAll("fieldset")].map((set) => [set, at]))
    .filter(([set]) => !set.querySelector(":checked"))
    .slice(0, most)
    .forEach(([set, at]) => set.querySelectorAll("input")[options[at] - 1].click())"""
_TEXTS = "all => all.map(each => [...each.querySelectorAll('.reply')].map(p => p.textContent))"


def spare_port():
    """Below the range from which the system gives ports out, so that it stays free."""
    while True:
        port = random.SystemRandom().randrange(20_000, 30_000)
        with suppress(OSError), socket.create_server(("127.0.0.1", port)):
            return port


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextmanager
def running(port, *arguments):
    """The command in a thread, which spares the seconds of a new process. It must end by itself."""
    outcome, stop = Future(), threading.Event()

    def run():
        try:
            outcome.set_result(Crowd._run_args([*arguments, "--port", str(port)]))
        except BaseException as error:
            outcome.set_exception(error)

    with mock.patch("cdg_parlai.crowdsourcing.launch._stopping_on_signals") as signals:
        signals.return_value.__enter__.return_value = stop
        signals.return_value.__exit__.return_value = False
        (thread := threading.Thread(target=run, daemon=True)).start()
        try:
            wait_until(lambda: signals.called or outcome.done())
            if outcome.done():
                outcome.result()
            yield f"http://127.0.0.1:{port}/"
            outcome.result(timeout=60)
        finally:
            stop.set()
            thread.join(60)


def printed_after(sign, capsys):
    """Waits for a running study to print `sign`, and returns the word that follows."""
    said = []

    def has_come():
        said.append(capsys.readouterr().out)
        return "\n" in "".join(said).partition(sign)[2]

    wait_until(has_come)
    return "".join(said).partition(sign)[2].split()[0]


def sign_in(page, name):
    page.get_by_label("Your name").fill(name)
    page.keyboard.press("Enter")
    return page


def expect_sent(page, count):
    expect(page.get_by_text(f"Pages that you have sent: {count}.")).to_be_visible()


def fill(page, most=1000):
    """Answers up to `most` open questions, and returns the replies on the page."""
    expect(page.locator("article").first).to_be_visible()
    texts = page.locator("article").evaluate_all(_TEXTS)
    page.locator("article").evaluate_all(_TICK, [list(map(preferred, texts)), most])
    return [text for block in texts for text in block if "reading" not in text]


def submit(page):
    page.get_by_role("button", name="Submit").click()
