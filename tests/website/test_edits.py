"""Edits to the documents go live, and no request is lost to them."""

import os
import signal
import sqlite3
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from itertools import count
from pathlib import Path

import requests

from cdg_parlai.core.exchange import Request
from cdg_parlai.replying.courtesy import REFUSAL
from cdg_parlai.retrieval import live
from tests.serving import serve, wait_until
from tests.website.conftest import KEY, PUBLIC, SHOP, visitor_asks


def say(bot, turn):
    return bot.reply([Request.of(turn)])[0].text


def test_the_very_next_turn_has_a_changed_page_and_lacks_a_deleted_one(bot, pages):
    own, before = bot(), (pages / "post.md").stat()
    (pages / "post.md").write_text("We charge £5 for post.", encoding="utf-8")
    os.utime(pages / "post.md", ns=(before.st_atime_ns, before.st_mtime_ns))
    assert say(own, "How much is post?") == "We charge £5 for post."
    for page in list(pages.iterdir()):
        page.unlink()
    assert say(own, "How much is post?") == say(own, "When do you shut?") == REFUSAL
    assert "holds no text" in own.retriever.problem


def test_a_page_that_is_slow_to_read_again_is_left_out_meanwhile(bot, pages, monkeypatch):
    own = bot()
    monkeypatch.setattr(live, "_WAIT_SECONDS", 0)
    with own.retriever._refreshing:
        (pages / "post.md").write_text("We charge £5 for post.", encoding="utf-8")
        assert say(own, "How much is post?") == REFUSAL
        assert say(own, "When do you shut?") == "At six we shut."
    wait_until(lambda: "£5" in say(own, "How much is post?"))


def test_a_page_that_is_saved_again_while_it_is_read_still_answers(bot, pages, monkeypatch):
    own, prices = bot(), ["£70", "£600"]
    read = own.retriever._read

    def read_and_save_again():
        library = read()
        if prices:
            (pages / "post.md").write_text(f"We charge {prices.pop(0)} for post.", encoding="utf-8")
        return library

    monkeypatch.setattr(own.retriever, "_read", read_and_save_again)
    (pages / "post.md").write_text("We charge £5 for post.", encoding="utf-8")
    assert say(own, "How much is post?") == "We charge £600 for post."


def test_a_server_notices_a_new_page(bot, pages):
    with serve(bot(), **PUBLIC, turns_per_minute=10_000) as url:
        (pages / "pots.md").write_text("We have clay pots.")
        wait_until(lambda: visitor_asks(url, "Any pots?").json()["text"] == "We have clay pots.")


@contextmanager
def server(model, pages):
    command = [Path(sys.executable).with_name("cdg-parlai"), "serve", "-mf", model, "--port", "0"]
    command += ["--knowledge-file", pages, "--quote", "true", "--answerable-threshold", "0"]
    command += ["--passages", "1", "--public", "true", "--sites", SHOP, "--api-key", KEY]
    command += ["--log", pages.parent / "turns.sqlite", "--turns-per-minute", "100000"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    with subprocess.Popen(command, **pipes) as process:
        try:
            said = ""
            while "Chat at" not in said and (line := process.stdout.readline()):
                said += line
            assert said.split()[-1].startswith("http://127.0.0.1:")
            assert KEY not in said
            yield said.split()[-1].rstrip("/")
        finally:
            process.send_signal(signal.SIGKILL)


def test_32_clients_get_their_own_answers_through_edits_and_a_kill(fallback_file, pages):
    """Each turn that was answered is in the log, with its own question."""
    names = [f"item{a}{b}" for a in "bcdf" for b in "bcdfghjk"]
    answered, lost, now, is_over = [], [], {"url": None}, threading.Event()

    def publish(price):
        for name in names:
            (draft := pages / ".draft").write_text(f"{name} costs {price}.")
            draft.replace(pages / f"{name}.txt")

    def client(name):
        for number in count():
            wait_until(lambda: now["url"] or is_over.is_set())
            if is_over.is_set():
                return
            url, question = now["url"], f"{name}{'?' * (1 + number)}"
            try:
                reply = visitor_asks(url, question).json() if url else None
            except requests.RequestException:
                lost.extend([question] * (url == now["url"]))  # and not to the kill
            else:
                answered.extend([(name, question, reply)] * bool(reply))

    def all_have_heard(price):
        return {name for name, _, r in answered if r["text"].endswith(f" {price}.")} == set(names)

    with ThreadPoolExecutor(len(names)) as pool:
        publish(1)
        clients = [pool.submit(client, name) for name in names]
        try:
            for prices in ((1, 2), (3,)):
                with server(fallback_file, pages) as now["url"]:
                    for price in prices:
                        publish(price)
                        wait_until(lambda price=price: all_have_heard(price))
                    now["url"] = None
        finally:
            is_over.set()
    assert [each.result() for each in clients] == [None] * len(names)
    assert not lost
    with closing(sqlite3.connect(pages.parent / "turns.sqlite")) as log:
        rows = {row[0]: row[1:] for row in log.execute("SELECT id, question, answer FROM turns")}
    for name, question, reply in answered:
        assert f"{name} costs" in reply["text"]
        assert rows[reply["turn"]] == (question, reply["text"])
