"""The chat page, in headless Chromium."""

from dataclasses import replace

from playwright.sync_api import expect

from cdg_parlai.core.attributes import Schema
from cdg_parlai.core.evidence import Evidence, Passage
from cdg_parlai.core.exchange import Reply
from tests.agents import as_model
from tests.serving import serve

MARKUP = "<img src=x onerror=document.body.remove()><b>bold</b>"


def say(page, text):
    page.get_by_label("Your message").fill(text)
    page.keyboard.press("Enter")
    expect(page.locator(".said").last).to_have_text(text)
    expect(page.get_by_role("button", name="Send")).to_be_visible()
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
        page.get_by_role("button", name="New chat").click()
        expect(page.locator(".said")).to_have_count(0)


def test_a_source_shows_its_place_its_lines_and_its_article(visit, load, fallback_file, tmp_path):
    sheet = tmp_path / "faq.csv"
    sheet.write_text('question,answer,url\nReset?,"1. Off\n2. On <now>",https://a.example/7')
    agent = load(fallback_file, knowledge_file=str(sheet), answerable_threshold=0.0, quote=True)
    with serve(agent.replier) as url:
        page = visit(url)
        say(page, "How do I reset it?")
        assert page.locator("section .text").last.inner_text() == "1. Off\n2. On <now>"
        page.get_by_text("faq.csv, passage 1, row 2: faq > Reset?").click()
        expect(page.get_by_role("link")).to_have_attribute("href", "https://a.example/7")


def test_it_works_by_keyboard_at_phone_width_behind_a_key(visit, load):
    with serve(load().replier, api_key="sesame") as url:
        page = visit(url, width=360)
        page.keyboard.type("sesame\n")
        expect(page.get_by_label("Your message")).to_be_focused()
        for key in ("Shift+Tab", "Shift+Tab", "Enter", "ArrowDown", *["Tab"] * 5):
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
        page.get_by_text("<b>.txt, passage 1").click()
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
