"""An answer that comes late must not undo what a person has done since."""

from contextlib import contextmanager

import pytest
from playwright.sync_api import expect

from tests.serving import serve
from tests.website.conftest import KEY


@contextmanager
def slow(page, pattern):
    """Holds back the answer to the next such request until the block ends."""
    held = []
    page.route(pattern, lambda route: held.append(route), times=1)

    def wait_for_request():
        while not held:
            page.wait_for_timeout(10)

    yield wait_for_request
    held[0].fulfill(response=held[0].fetch())
    page.wait_for_timeout(300)  # a page that is right does nothing that could be awaited


@pytest.fixture
def url(bot):
    with serve(bot(), api_key=KEY) as address:
        yield address


@pytest.mark.parametrize("first_key", [KEY, "guess"])
@pytest.mark.parametrize(
    ("path", "route", "field"),
    [("", "**/v1/models", "#reset"), ("/owner", "**/owner/state", "[name=question]")],
)
def test_an_earlier_try_at_the_key_neither_locks_nor_takes_the_focus(
    visit, url, first_key, path, route, field
):
    page = visit(url + path)
    with slow(page, route) as sent:
        page.get_by_label("API key").fill(first_key)
        page.keyboard.press("Enter")
        sent()
        page.get_by_label("API key").fill(KEY)
        page.keyboard.press("Enter")
        expect(page.get_by_label("API key")).to_be_hidden()
        page.locator(field).focus()
    expect(page.locator(field)).to_be_focused()
    expect(page.get_by_label("API key")).to_be_hidden()


def test_a_slow_start_leaves_the_focus_where_a_person_put_it(visit, url):
    page = visit(url)
    with slow(page, "**/v1/models") as sent:
        page.keyboard.type(f"{KEY}\n")
        sent()
        page.get_by_role("button", name="New chat").focus()
    expect(page.get_by_label("API key")).to_be_hidden()
    expect(page.get_by_role("button", name="New chat")).to_be_focused()


def test_a_slow_change_of_the_pins_keeps_the_next_pin_that_is_being_typed(visit, url):
    page = visit(f"{url}/owner")
    page.keyboard.type(f"{KEY}\n")
    question, pins = page.locator("[name=question]"), page.locator("#pins .question")
    question.fill("Any pots?")
    page.locator("[name=answer]").fill("No pots.")
    for button, route, left in (("Save the pin", "pin", ["Any pots?"]), ("Remove", "unpin", [])):
        with slow(page, f"**/owner/{route}") as sent:
            page.get_by_role("button", name=button).click()
            sent()
            question.fill(f"Typed during {route}")
        expect(pins).to_have_text(left)
        expect(question).to_have_value(f"Typed during {route}")
