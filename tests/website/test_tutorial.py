"""docs/website.md, with its own commands and the real models, round the whole loop in a browser."""

import os
import re
import shlex
import socket
import subprocess
import sys
import threading
from pathlib import Path

import pytest
import uvicorn
from playwright.sync_api import expect

from cdg_parlai import cli
from tests.accessibility import faults
from tests.serving import wait_until

ROOT = Path(__file__).parents[2]
MARKUP = "<img src=x onerror=document.body.remove()> Have you any <b>zebras</b>?"


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return str(listener.getsockname()[1])


def is_open(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", int(port))) == 0


def run(line, monkeypatch):
    monkeypatch.setattr(sys, "argv", shlex.split(line))
    cli.main()


def ask(page, text):
    before = page.locator(".thumbs").count()
    page.get_by_label("Your question").fill(text)
    page.keyboard.press("Enter")
    expect(page.locator(".thumbs")).to_have_count(before + 1)
    return page.locator(".answer .text").last.inner_text()


def test_a_newcomer_launches_watches_fixes_updates_and_tests(visit, tmp_path, monkeypatch, capsys):
    bot_port, shop_port = free_port(), free_port()

    def here(text):
        return text.replace("8000", bot_port).replace("9000", shop_port)

    page = here((ROOT / "docs" / "website.md").read_text(encoding="utf-8").replace("\\\n", ""))
    launch, host, check = re.findall("```sh\n(.*?)\n```", page, re.S)
    *preparation, serve = launch.splitlines()
    monkeypatch.chdir(tmp_path)
    subprocess.run(["cp", "-r", ROOT / "examples", "."], check=True)
    (shop := Path("examples/shop/index.html")).write_text(here(shop.read_text()))
    assert re.findall("```html\n(.*?)\n```", page, re.S)[0] in shop.read_text()
    key = subprocess.check_output(["bash", "-ec", "\n".join(preparation)], text=True).split()[-1]
    monkeypatch.setitem(os.environ, "CDG_API_KEY", key)
    start = uvicorn.Server.run

    def while_serving(server, sockets):
        (thread := threading.Thread(target=start, args=(server, sockets))).start()
        with subprocess.Popen(shlex.split(host), stderr=subprocess.DEVNULL) as site:
            try:
                wait_until(lambda: server.started and is_open(shop_port))
                go_round(
                    visit, bot_port, shop_port, key, re.findall("```csv\n(.*?)```", page, re.S)
                )
            finally:
                site.terminate()
                server.should_exit = True
                thread.join()

    monkeypatch.setattr(uvicorn.Server, "run", while_serving)
    run(serve, monkeypatch)
    with pytest.raises(SystemExit, match="1"):
        run(check, monkeypatch)
    failed = re.findall(r"FAILED .*row \d: (.*)", capsys.readouterr().out)
    changed = ["How much is express delivery?", "What is your phone number?"]
    assert failed == [*changed, "Do you sell bicycles?"]


def go_round(visit, bot_port, shop_port, key, sheets):
    expect(visit(f"http://127.0.0.1:{shop_port}").locator("#cdg-chat")).to_have_count(0)
    shop = visit(f"http://localhost:{shop_port}")
    shop.get_by_role("button", name="Ask Fernhill").click()
    expect(shop.locator(".title")).to_have_css("background-color", "rgb(47, 107, 63)")
    expect(shop.get_by_role("log")).to_have_text("Hello! Ask me about your order or your plants.")
    assert "£8.95" in ask(shop, "How much is express delivery?")
    shop.get_by_label("This did not help").click()
    expect(shop.get_by_label("This did not help")).to_have_attribute("aria-pressed", "true")
    for question in ("Do you sell bicycles?", "Do you sell any bikes?", MARKUP):
        assert ask(shop, question).endswith("hello@fernhill.example.")
    assert ask(shop, "Can I talk to a person?").startswith("Of course.")
    shop.reload()
    expect(shop.locator(".said")).to_have_count(5)
    assert faults(shop) == []
    another = visit(f"http://localhost:{shop_port}")
    another.get_by_role("button", name="Ask Fernhill").click()
    expect(another.locator(".said")).to_have_count(0)

    owner = visit(f"http://127.0.0.1:{bot_port}/owner")
    expect(owner.get_by_role("alert")).to_have_text("Enter the server's API key.")
    owner.keyboard.type(f"{key}\n")
    groups = owner.locator("#groups > li")
    expect(groups).to_contain_text(["Asked 2 times", MARKUP])
    assert owner.locator("img, b").count() == shop.locator("img, b").count() == 0
    groups.first.get_by_role("button", name="Pin an answer").click()
    owner.keyboard.type("We sell only plants.")
    owner.get_by_role("button", name="Save the pin").click()
    expect(owner.locator("#pins")).to_contain_text("We sell only plants.")
    assert ask(another, "Can I buy a bicycle from you?") == "We sell only plants."
    owner.get_by_role("button", name="Disliked").click()
    expect(groups).to_contain_text(["How much is express delivery?"])
    owner.get_by_text("Why this reply").click()
    expect(owner.locator("mark").first).to_contain_text("£8.95")
    assert faults(owner) == []
    with owner.expect_download() as download:
        owner.get_by_role("button", name="Export").click()
    assert MARKUP in download.value.path().read_text(encoding="utf-8")

    delivery = Path("help/delivery.md")
    delivery.write_bytes(delivery.read_bytes().replace(b"8.95", b"9.50"))
    assert "£9.50" in ask(another, "How much is express delivery?")
    Path("help/contact.txt").unlink()
    assert "960418" not in ask(another, "What is your phone number?")
    Path("help.pins.csv").write_text(sheets[0])
    ill = "My dog chewed the leaves and keeps vomiting, can I get a refund?"
    assert ask(another, ill).startswith("Please ring a vet now.")
