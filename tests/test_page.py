"""The chat page, in headless Chromium."""

import threading
from dataclasses import replace

from playwright.sync_api import expect

from cdg_parlai.core.attributes import Schema
from cdg_parlai.core.evidence import Evidence, Passage
from cdg_parlai.core.exchange import Reply
from cdg_parlai.serving.worker import Job
from tests.accessibility import faults
from tests.agents import as_model
from tests.serving import serve

MARKUP = "<img src=x onerror=document.body.remove()><b>bold</b>"


def say(page, text):
    page.get_by_label("Your message").fill(text)
    page.keyboard.press("Enter")
    expect(page.locator(".said").last).to_have_text(text)
    expect(page.get_by_role("button", name="Stop")).to_be_hidden()
    return page.locator("section").last.locator(".text").all_text_contents()


def test_replies_stand_side_by_side_and_the_chat_goes_on_from_the_chosen_one(visit, load):
    bot = as_model(agent := load())
    with serve(agent.replier) as url:
        page = visit(url)
        page.get_by_label("emotion").select_option("anger")
        page.get_by_role("button", name="Compare").click()
        page.get_by_label("emotion").last.select_option("happiness")
        asked = [{"emotion": "anger"}, {"emotion": "happiness"}]
        first = say(page, "I got the job!")
        assert first == [bot.reply("I got the job!", each).text for each in asked]
        assert first[0] != first[1]
        page.get_by_label("Go on from this reply").last.check()
        history = ["I got the job!", first[1], "Well?"]
        assert say(page, "Well?") == [bot.reply(history, each).text for each in asked]
        assert all(each.startswith(url) for each in page.fetched)

        expect(visit(url).locator(".said")).to_have_count(0)
        page.reload()
        expect(page.locator(".said")).to_have_count(2)
        assert faults(page) == []
        page.get_by_label("Go on from this reply").first.check()
        expect(page.locator(".said")).to_have_count(1)
        history = ["I got the job!", first[0], "So?"]
        assert say(page, "So?") == [bot.reply(history, each).text for each in asked]
        page.get_by_label("Go on from this reply").nth(1).check()
        page.get_by_role("button", name="New chat").dblclick()
        expect(page.locator(".said")).to_have_count(0)
        page.get_by_role("button", name="Previous chat").click()
        expect(page.locator(".said")).to_have_text(["I got the job!", "Well?"])


def test_a_source_shows_its_place_its_lines_and_its_article(visit, load, fallback_file, tmp_path):
    sheet = tmp_path / "faq.csv"
    sheet.write_text('question,answer,url\nReset?,"1. Off\n2. On <now>",https://a.example/7')
    agent = load(fallback_file, knowledge_file=str(sheet), answerable_threshold=0.0, quote=True)
    with serve(agent.replier) as url:
        page = visit(url)
        say(page, "How do I reset it?")
        assert page.locator("section .text").last.inner_text() == "1. Off\n2. On <now>"
        expect(page.locator("summary").last).to_have_text("faq.csv, passage 1, row 2: faq > Reset?")
        assert faults(page) == []
        expect(page.get_by_role("link")).to_have_attribute("href", "https://a.example/7")


def test_it_works_by_keyboard_at_phone_width_behind_a_key(visit, load):
    with serve(load().replier, api_key="sesame") as url:
        page = visit(url, width=360)
        for key, message in (("“sesame”", "curly quotes"), ("guess", "does not take that key")):
            page.keyboard.type(f"{key}\n")
            expect(page.get_by_role("alert")).to_contain_text(message)
        page.keyboard.type("sesame")
        page.get_by_role("button", name="Unlock").evaluate("b => { b.click(); b.click(); }")
        expect(page.get_by_label("Your message")).to_be_focused()
        assert page.locator("#settings").bounding_box()["height"] < 60
        keys = ["Shift+Tab", "Shift+Tab", "Enter", *["Tab"] * 3, "Enter", "ArrowDown", *["Tab"] * 5]
        for key in keys:
            page.keyboard.press(key)
        page.keyboard.type("W" * 200 + "\n")
        expect(page.locator("article h2")).to_have_text(["", "anger"])
        assert page.evaluate("document.documentElement.scrollWidth") <= 360


def test_markup_in_an_attribute_stays_text(visit, load):
    with serve(replace(load().replier, schema=Schema({"<i>a</i>": ["<b>b</b>"]}))) as url:
        page = visit(url)
        page.get_by_label("<i>a</i>").select_option("<b>b</b>")
        say(page, "Hi!")
        expect(page.locator("article h2")).to_have_text("<b>b</b>")
        expect(page.locator("i, b")).to_have_count(0)


def test_an_answer_shows_its_verdict_and_passage_as_text(visit, load, fallback_file, tmp_path):
    (tmp_path / "<b>.txt").write_text(f"We sell {MARKUP}.")
    flags = {"knowledge_file": str(tmp_path), "answerable_threshold": 0.0, "quote": True}
    with serve(load(fallback_file, **flags).replier) as url:
        page = visit(url)
        assert say(page, MARKUP) == [f"We sell {MARKUP}."]
        expect(page.locator(".verdict")).to_contain_text("against a threshold of 0.00")
        expect(page.get_by_text("<b>.txt, passage 1")).to_be_visible()
        expect(page.locator("blockquote")).to_have_text(f"We sell {MARKUP}.")
        expect(page.locator("img, b")).to_have_count(0)


def test_the_answering_words_are_marked_and_near_articles_are_links(visit, load, fallback_file):
    replier = load(fallback_file).replier
    source = Evidence(
        Passage("a.md", 1, "", "🌱 Hi. Ada <b>sails</b>. Bye."), 0, spans=((6, 23),)
    ).source
    near = ({"title": "<i>Post</i>", "file": "p.md", "url": "https://a.example/p"},)
    answers = [Reply("Ada.", True, 0.9, source), Reply("No idea.", False, 0.3, related=near)]
    with serve(replace(replier, checks=[lambda *_: [answers.pop(0)]])) as url:
        page = visit(url)
        say(page, "Who sails?")
        expect(page.locator("mark")).to_have_text("Ada <b>sails</b>.")
        say(page, "Post?")
        expect(page.get_by_role("link", name="<i>Post</i>")).to_have_attribute(
            "href", near[0]["url"]
        )


def test_no_message_or_setting_is_lost_to_a_reload_a_stop_or_a_double_click(
    visit, load, fallback_file, monkeypatch
):
    may_write, hear = threading.Event(), Job._hear
    monkeypatch.setattr(Job, "_hear", lambda *heard: may_write.wait(30) and hear(*heard))
    agent = load(fallback_file, answerable_threshold=0.0, beam_min_length=4, label_truncate=4)
    with serve(agent.replier) as url:
        page = visit(url)
        box, again = page.get_by_label("Your message"), page.get_by_text("Send it again")
        page.get_by_label("The passage").fill("Ada sails.")
        box.fill("Who sails?")
        page.get_by_role("button", name="Send").dblclick()
        box.fill("And then?")
        expect(page.get_by_role("button", name="Stop")).to_be_visible()
        page.reload()
        again.click()
        page.get_by_role("button", name="Stop").click()
        expect(page.locator("section")).to_contain_text(["Who sails?Stopped."])
        may_write.set()
        again.click()
        expect(page.get_by_text("reached its length limit")).to_be_visible()
        expected = as_model(agent).reply("Who sails?", knowledge="Ada sails.").text
        assert page.locator(".text").all_text_contents() == [expected]
        expect(box).to_have_value("And then?")
        say(page, "Why " * 99 + "not?")
        expect(page.get_by_text("only a part of it was read")).to_be_visible()


def test_each_failure_of_the_server_says_what_to_do_and_keeps_the_message(
    visit, load, fallback_file
):
    with serve((agent := load()).replier) as url:
        page = visit(url)
        page.get_by_label("emotion").select_option("anger")
    alert, port = page.get_by_role("alert"), int(url.rpartition(":")[2])

    def retried(message):
        page.get_by_text("Send it again").click()
        expect(alert).to_contain_text(message)

    say(page, "Hi there")
    expect(alert).to_contain_text("Check that it is running")
    page.route("**/v1/**", lambda route: route.fulfill(status=502, body="<h1>Bad Gateway</h1>"))
    retried("status 502. Check your proxy")
    page.unroute("**/v1/**")
    with serve(agent.replier, "sesame", port):
        retried("Enter the server's API key")
        page.keyboard.type("sesame\n")
        expect(page.get_by_label("emotion")).to_have_value("anger")
        expect(alert).to_be_hidden()
    with serve(load(fallback_file).replier, "sesame", port, name="films"):
        retried("The server now runs films")
        expect(page.get_by_label("emotion")).to_have_count(0)
        page.get_by_text("Send it again").click()
        expect(page.locator(".verdict")).to_be_visible()
    expect(page.locator(".said")).to_have_text(["Hi there"])


def test_a_reply_that_streams_leaves_a_reader_where_they_are(visit, load, monkeypatch):
    with serve(load().replier) as url:
        page = visit(url)
        say(page, "W " * 2000 + "W")
        may_write, hear = threading.Event(), Job._hear
        monkeypatch.setattr(Job, "_hear", lambda *heard: may_write.wait(30) and hear(*heard))
        page.keyboard.type("Well?\n")
        page.get_by_role("log").evaluate("log => log.scrollTop = 0")
        may_write.set()
        expect(page.locator("article")).to_have_count(2)
        expect(page.get_by_role("button", name="Stop")).to_be_hidden()
        assert page.get_by_role("log").evaluate("log => log.scrollTop") == 0
