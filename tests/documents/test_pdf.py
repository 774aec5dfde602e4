"""PDFs, as Chromium prints them."""

import re
from pathlib import Path

import pdfplumber
import pytest
from markdown_it import MarkdownIt
from PIL import Image

from cdg_parlai import CdgError
from cdg_parlai.retrieval.readers.pdf.lean_page import LeanPage

HELP = Path(__file__).parents[2] / "examples" / "help"
MARGINS = dict.fromkeys(("top", "bottom", "left", "right"), "0.6in")
SENTENCE = "runs on for a good while, so that it has to wrap over several lines of a narrow column."
PAGE = f"""<style>.ruled td, .ruled th {{ border: 1px solid; padding: 4px }}</style>
<h1>Postage</h1>
<p>A locker costs £25<sup>1</sup> a year, and a pass <del>£12</del> £8.
<p>Use <a href="https://a.example/form">the form</a>, then wait.
<h2>Fees</h2>
<table class=ruled style="border-collapse: collapse">
<tr><th rowspan=2>To<th rowspan=2>By<th colspan=2>Fee<tr><th>Small<th>Large
<tr><td rowspan=2>UK<td>Van<td>£4<td>£6<tr><td>Air<td colspan=2>£9</table>
<h2>Plans</h2>
<table><tr><th>Feature<th>Basic<th>Pro
<tr><td>Phone support<td>No<td>Yes<tr><td>Seats<td><td>25</table>
<h2>Reset</h2>
<ol><li>Switch off<li>Remove the cover<ul><li>Top screw<li>Bottom screw</ul><li>Hold on</ol>
<p>Then run:<pre>cd /opt/agent\nif true; then\n  ./install.sh\nfi</pre>
<h2>Questions</h2>
<p><b>Can I bring my dog?</b><p>No.<p><b>Is there a cloakroom?</b><br>Yes, by the door.
<h2>Story</h2>
<div style="columns: 2"><p>Alpha {SENTENCE}<p>Beta {SENTENCE[:-1]} and {SENTENCE}
<p>Gamma {SENTENCE}</div>
<h2>Last</h2><p>The end.<p><sup>1</sup> With VAT."""


@pytest.fixture
def printed(browser):
    page = browser.new_page()

    def print_page(html, **options):
        page.set_content(html)
        return lambda file: page.pdf(path=file, **{"margin": MARGINS} | options)

    yield print_page
    page.close()


def test_a_printed_page_reads_like_the_page(read, printed):
    assert read("a.pdf", printed(PAGE)) == read("a.html", PAGE)


@pytest.mark.parametrize("name", ["delivery.md", "returns.md", "gift-cards.html", "contact.txt"])
@pytest.mark.parametrize("paper", ["A4", "A6"])
def test_the_help_pages_keep_their_facts_under_their_headings(read, printed, name, paper):
    def words(found):
        return [(section, word) for section, text in found for word in text.split()]

    text = (HELP / name).read_text()
    html = {"md": MarkdownIt().render(text), "txt": f"<pre style='white-space: pre-wrap'>{text}"}
    html = re.sub(r"<(nav|footer)>.*</\1>", "", html.get(name.split(".")[1], text))
    save = printed(html, format=paper, display_header_footer=True)
    assert words(read("a.pdf", save)) == words(read(name, text))


def test_running_heads_go_and_each_passage_cites_its_page(passages, printed):
    pages = "".join(
        f"<h2 style='break-before: page'>Step {n}</h2>It takes {n} days." for n in (1, 2, 3)
    )
    line = "<div style='font-size: 9px; margin: auto'>{}</div>"
    save = printed(
        pages,
        display_header_footer=True,
        header_template=line.format("Fernhill guide"),
        footer_template=line.format("Sheet <span class=pageNumber></span>, second edition"),
    )
    assert [(each.section, each.text, each.place) for each in passages("a.pdf", save)] == [
        (f"a > Step {n}", f"It takes {n} days.", f"page {n}") for n in (1, 2, 3)
    ]


def test_a_table_keeps_its_header_on_its_later_pages(passages, printed):
    rows = "".join(f"<tr><td>Parcel {n}<td>£{n}" for n in range(70))
    found = passages("a.pdf", printed(f"<table border=1><tr><th>Size<th>Fee{rows}", format="A5"))
    lines = [line for each in found for line in each.text.split("\n")]
    assert lines == [f"Size: Parcel {n}; Fee: £{n}" for n in range(70)]
    assert found[-1].place.endswith("3")


def test_what_was_drawn_out_of_order_is_read_in_order(read, printed):
    placed = {
        "Fourth. " * 12: (0, 200),
        "Third.": (300, 100),
        "Second.": (0, 100),
        "First. " * 12: (0, 0),
    }
    html = "".join(
        f"<p style='position: absolute; left: {x}px; top: {y}px'>{text}"
        for text, (x, y) in placed.items()
    )
    ((_, text),) = read("a.pdf", printed(html))
    assert list(dict.fromkeys(text.split())) == ["First.", "Second.", "Third.", "Fourth."]


def test_a_table_of_contents_goes_and_a_price_list_stays(read, printed):
    def led(ends):
        return "".join(f"<p>Tea {'.' * 40} {end}" for end in ends) + "<p>Welcome."

    assert read("a.pdf", printed(led([1, 1, 1]))) == [("a", "Welcome.")]
    assert read("a.pdf", printed(led([2, 3, 4]))) == [("a", "Tea: 2\nTea: 3\nTea: 4\nWelcome.")]


def test_a_lean_page_places_its_letters_as_pdfplumber_does(printed, tmp_path):
    printed(PAGE, tagged=True)(tmp_path / "a.pdf")
    with pdfplumber.open(tmp_path / "a.pdf") as pdf:
        full = pdf.pages[0]
        lean = LeanPage(pdf, full.page_obj, 1).chars
        assert len(lean) > 100
        assert lean == [{name: each[name] for name in lean[0]} for each in full.chars]


def test_a_scan_is_named_as_one(read):
    with pytest.raises(CdgError, match="has no text, as a scan has none; run it through OCR"):
        read("a.pdf", Image.new("L", (60, 80)).save)
