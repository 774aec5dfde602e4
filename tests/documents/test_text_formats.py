"""Plain text, Markdown and HTML: each passage is true when it is read alone."""

import json

import pytest

from cdg_parlai import CdgError

DOG, COATS = "Can I bring my dog?", "Is there a cloakroom?"
NO, YES = "No. Only assistance animals.", "Yes, by the door."
FAQS = {
    "labels.txt": f"Q: {DOG}\nA: {NO}\n\nQ: {COATS}\nA: {YES}\n",
    "tight.txt": f"Q: {DOG}\nA: {NO}\nQ: {COATS}\nA: {YES}\n",
    "loose.txt": f"Question: {DOG}\n\nAnswer: {NO}\n\nQuestion: {COATS}\n\nAnswer: {YES}\n",
    "numbered labels.txt": f"Q1. {DOG} A1. {NO} Q2. {COATS} A2. {YES}",
    "dots.txt": f"Q. {DOG}\nA. {NO}\n\nQ. {COATS}\nA. {YES}\n",
    "bare.txt": f"{DOG}\n{NO}\n{COATS}\n{YES}\n",
    "labels.md": f"**Q:** {DOG}\n**A:** {NO}\n\n**Q: {COATS}**\nA: {YES}\n",
    "bold.md": f"**{DOG}**\n\n{NO}\n\n**{COATS}**\n{YES}\n",
    "run-in.md": f"**{DOG}** {NO}\n\n**{COATS[:-1]}**? {YES}\n",
    "listed.md": f"- **{DOG}** {NO}\n- {COATS}\n\n  {YES}\n",
    "folded.md": f"<details>\n<summary>{DOG}</summary>\n\n{NO}\n</details>\n\n**{COATS}**\n\n{YES}",
    "breaks.html": f"<p><b>{DOG}</b><br>{NO}<br><strong>{COATS}</strong><br>{YES}",
    "mixed.html": f"<p><b>{DOG}</b><p>{NO}<details><summary>{COATS} <i>+</i></summary>{YES}",
    "terms.html": f"<dl><dt>{DOG}<dd>{NO}<dt>{COATS}<dd hidden>{YES}</dl>",
    "accordion.html": f"<h3><button aria-controls=a>{DOG}</button></h3><div id=a hidden>{NO}</div>"
    f"<button aria-expanded=false>{COATS}</button><div style='display: none'>{YES}</div>",
    "tabs.html": f"<button role=tab aria-controls=a>{DOG}</button>"
    f"<button role=tab aria-controls=b>{COATS}</button>"
    f"<div id=a>{NO}</div><div id=b hidden>{YES}</div>",
}


@pytest.mark.parametrize("is_alone", [False, True])
@pytest.mark.parametrize("name", FAQS)
def test_a_question_heads_its_own_answer(read, name, is_alone):
    found = read("faq" + name[name.index(".") :], FAQS[name], is_alone)
    assert found == [(f"faq > {DOG}", NO), (f"faq > {COATS}", YES)]


def test_a_short_answer_is_no_heading_and_a_title_may_ask(read):
    found = read("faq.txt", f"{DOG}\n\nOf course\n\n{COATS}\n\n{YES}")
    assert found == [(f"faq > {DOG}", "Of course"), (f"faq > {COATS}", YES)]
    assert read("a.md", f"# Stuck?\n**{DOG}**\n\n{NO}") == [(f"Stuck? > {DOG}", NO)]


def test_a_folded_answer_ends_with_its_element(read):
    page = f"<h1>Help</h1><details><summary>{DOG}</summary>{NO}</details><p>Call us."
    assert read("a.html", page) == [(f"Help > {DOG}", NO), ("Help", "Call us.")]


SHOPS = {
    "shop.md": "# Shop\n\n## Hours\n\nWe open at *nine*.\n\n- Tea\n- Cake\n",
    "shop.HTML": "<head><title>Shop | Help</title><style>p {}</style></head><nav>Home</nav>"
    "<h1>Shop</h1><h2>Hours</h2><p>We open at <b>nine</b>.<script>x()</script>"
    "<ul><li>Tea<li>Cake</ul><!-- x --><p hidden>Thanks for voting!<footer>©</footer>",
    "shop.txt": "\ufeffShop\r\n====\r\n\r\nHours\r\nWe open\r\nat nine.\r\n* Tea\r\n• Cake\r\n",
    "no head.htm": "<html><head><title>Shop</title><body><h2>Hours</h2>We open at nine.<br>• Tea"
    "<br>• Cake",
    "spaces.md": "#\xa0Shop\n\n##\xa0Hours {#hours}\n\nWe open\nat nine.\n\n-\xa0Tea\n- Cake\n",
    "yaml.md": "---\n# by Ada\ntitle: Shop\ntags:\n  - a\n---\n"
    "## Hours\nWe open at nine.\n- Tea\n- Cake",
    "toml.md": '+++\ntitle = "Shop"\n[extra]\na = 1\n+++\n# Hours\nWe open at nine.\n- Tea\n- Cake',
    "Shop.md": "## Hours\nWe open at nine.\n- Tea\n- Cake",
    "Shop/index.html": "<h2>Hours</h2><p>We open at nine.<ul><li><p>Tea<li>Cake",
}


@pytest.mark.parametrize("name", SHOPS)
def test_each_way_to_write_a_page_gives_the_same_passage(read, name):
    assert read(name, SHOPS[name]) == [("Shop > Hours", "We open at nine.\n- Tea\n- Cake")]


@pytest.mark.parametrize(
    "fact", ["Closed on Sundays", "Phone: 0163 296", "Parking costs £2", "- Tea", "No dogs"]
)
def test_a_short_fact_in_plain_text_is_no_heading(read, fact):
    assert read("info.txt", f"{fact}\n\nWe bake daily.") == [("info", f"{fact}\nWe bake daily.")]


def test_the_first_of_several_like_headings_is_no_title(read):
    text = "Hours\nWe open at nine.\n\nParking\nIt is free."
    assert [section for section, _ in read("shop.txt", text)] == ["shop > Hours", "shop > Parking"]
    assert [section for section, _ in read("hours.txt", text)] == ["Hours", "hours > Parking"]
    assert read("a.txt", f"Shop\n\n{text}")[1] == ("Shop > Parking", "It is free.")


THINGS = [f"thing number {number} of the many that there are" for number in range(60)]
LEAD = "These cannot be returned:"
LISTS = {
    "a.md": f"Most can.\n\n{LEAD}\n\n" + "".join(f"- {each}\n" for each in THINGS),
    "a.html": f"<p>Most can.<p>{LEAD}<ol>" + "".join(f"<li>{each}" for each in THINGS),
    "a.txt": f"Most can.\n\n{LEAD}\n" + "".join(f"  * {each}\n" for each in THINGS),
    "unmarked.txt": f"Most can.\n\n{LEAD}\n" + "\n".join(THINGS),
    "nested.md": f"- Most can.\n- {LEAD}\n" + "".join(f"  - {each}\n" for each in THINGS),
    "sentence.md": f"Most can.\n\n{LEAD} {', '.join(THINGS)}.",
    "breaks.html": f"<p>Most can.<p>{LEAD}<br>" + "<br>".join(THINGS),
}


@pytest.mark.parametrize("name", LISTS)
def test_every_part_of_a_long_list_has_its_lead_in(read, name):
    parts = [text for _, text in read(name, LISTS[name]) if "thing" in text]
    assert len(parts) > 3
    assert [text.count(LEAD) for text in parts] == [1] * len(parts)
    assert sum(text.count("thing") for text in parts) == len(THINGS)


@pytest.mark.parametrize(
    ("name", "content", "expected"),
    [
        ("a.md", "1. Off\n1. Wait\n   - Ten\n1. On", "1. Off\n2. Wait\n  - Ten\n3. On"),
        ("a.html", "<ol start=4><li>Off<li value=9>On</ol>", "4. Off\n9. On"),
        ("a.html", "<ol type=i><li>Off</li><ol type=A><li>On</ol></ol>", "i. Off\n  A. On"),
        (
            "a.txt",
            "1) Switch off\n2) Hold the\n   Red button",
            "1) Switch off\n2) Hold the Red button",
        ),
        ("a.md", "Run:\n```\n# get\nif a:\n  b\n```", "Run:\n# get\nif a:\n  b"),
        ("a.txt", "Run:\n\n    cd a\n    make", "Run:\ncd a\nmake"),
        ("a.html", "<pre>cd a<br>make<button>Copy</button></pre>", "cd a\nmake"),
        ("a.html", "It is £25<sup>1,2</sup> a year.", "It is £25 [1] [2] a year."),
        (
            "a.html",
            "9 m<sup>2</sup> on the 1<sup>st</sup>, £9<sup>99</sup>",
            "9 m² on the 1st, £9.99",
        ),
        (
            "a.html",
            "<del>£12</del> <s>£9</s> <b style='text-decoration: line-through'>£7</b>£5",
            "£5",
        ),
        ("a.md", "Now ~~£12~~ £8.", "Now £8."),
        ("a.md", "Type <your name>, <title> and <b>go</b>.", "Type <your name>, <title> and go."),
        ("a.md", "Type:\n\n<order-id>", "Type:\n<order-id>"),
        ("a.md", "Use [this](https://a.example/x(1)).", "Use this (https://a.example/x%281%29)."),
        (
            "a.md",
            "See [fees](fees.md), <https://a.example>.",
            "See fees (./fees.md), https://a.example.",
        ),
        ("a.html", "<a href='javascript:x()'>Go</a> <a href=#top>up</a>.", "Go up."),
        ("a.md", "---\nWe open at nine.\n\n---\nCall us.", "We open at nine.\nCall us."),
        ("a.txt", "It is \x1b[32m£5\x1b[0m.", "It is £5."),
        ("a.txt", "Q1: £5m. Q2: £6m.", "Q1: £5m. Q2: £6m."),
        (
            "a.md",
            "Check:\n\n- Is it wet?\n- Is it cold?\n\nWait.",
            "Check:\n- Is it wet?\n- Is it cold?\nWait.",
        ),
    ],
)
def test_text_keeps_its_meaning(read, name, content, expected):
    assert read(name, content) == [("a", expected)]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.md", "## Fee\n£25[^vat] a year.\n## Map\nLeft.\n\n[^vat]: With VAT."),
        ("a.html", "<h2>Fee</h2>£25<sup>1</sup> a year.<h2>Map</h2>Left.<p><sup>1</sup>With VAT."),
    ],
)
def test_a_footnote_goes_with_what_cites_it(read, name, content):
    assert read(name, content) == [
        ("a > Fee", "£25 [1] a year.\n[1] With VAT."),
        ("a > Map", "Left."),
    ]


@pytest.mark.parametrize(
    ("rows", "expected"),
    [
        (
            "<tr><th>To<th>By<th>Fee<tr><td rowspan=2>UK<td>Van<td>£4<tr><td>Air<td>£9",
            "To: UK; By: Van; Fee: £4\nTo: UK; By: Air; Fee: £9",
        ),
        (
            "<tr><th rowspan=2>To<th colspan=2>Fee<tr><th>Van<th>Air<tr><td>UK<td colspan=2>£4",
            "To: UK; Fee Van: £4; Fee Air: £4",
        ),
        (
            "<tr><td><th>Basic<th>Pro<th>Max<tr><th>Phone<td><img alt=No><td><svg><title>Yes</svg>"
            "<td><i class='fa fa-check'></i>",
            "Phone; Basic: No; Pro: Yes; Max: ✓",
        ),
        ("<tr><td><b>Size</b><td><b>Fee</b><tr><td>Big<td>£9", "Size: Big; Fee: £9"),
        (
            "<tr><td>To<td>Van<td>Air<tr><td>UK<td><td>£9<tr><td>EU<td>£4",
            "To: UK; Air: £9\nTo: EU; Van: £4",
        ),
        ("<tr><td>Monday<td>Closed<tr><td>Friday<td>9 to 5", "Monday | Closed\nFriday | 9 to 5"),
        ("<tr><td>Size<td>Price<tr><td>Big<td>£9", "Size: Big; Price: £9"),
        ("<tr><th>Weight<td>2 kg<tr><th>Width<td>9 cm", "Weight: 2 kg\nWidth: 9 cm"),
        ("<tr><th>By<th>Fee<tr><th colspan=2>UK<tr><td>Van<td>£4", "UK\nBy: Van; Fee: £4"),
        ("<tr><td><p>We open at nine.<p>Call us.", "We open at nine.\nCall us."),
    ],
)
def test_a_cell_stands_under_its_own_header(read, rows, expected):
    assert read("a.html", f"<table>{rows}</table>") == [("a", expected)]


def test_every_part_of_a_long_table_has_its_caption_and_its_group(read):
    rows = "".join(f"<tr><td>Parcel {kilos}<td>£{kilos}" for kilos in range(80))
    page = f"<table><caption>Fees in 2026</caption><tr><th>Size<th>Fee<tr><td colspan=2>UK{rows}"
    texts = [text for _, text in read("a.html", page)]
    assert len(texts) > 2
    assert all(text.startswith("Fees in 2026\nUK\nSize: Parcel ") for text in texts)


def test_a_passage_has_its_lines_and_its_page_s_address(passages):
    text = (
        "---\nurl: https://a.example/help/\n---\n# Fees\n\nOne\nis [here](../pay).\n\n## Map\nLeft."
    )
    first, second = passages("a.md", text)
    assert (first.place, second.place) == ("lines 6 to 7", "line 10")
    assert first.url == "https://a.example/help/"
    assert first.text == "One is here (https://a.example/pay)."
    assert first.knowledge == "Fees. One is here."
    pages = [
        f"<link rel=canonical href='{each}'>\n<p>Hi." for each in (first.url, "javascript:x()")
    ]
    found = [passages("a.html", page)[0] for page in pages]
    assert [(each.url, each.place) for each in found] == [(first.url, "line 2"), ("", "line 2")]


@pytest.mark.parametrize("front", ["---\ndraft: true\n---", "+++\ndraft = true\n+++"])
def test_a_draft_is_not_read(read, front):
    with pytest.raises(CdgError, match="is a draft"):
        read("a.md", front + "\nNew prices.")


def test_a_short_file_by_itself_stays_whole(read):
    assert read("a.md", "# Ada\nShe sails.\n## Boris\nHe bakes.", True) == [
        ("", "Ada\nShe sails.\nBoris\nHe bakes.")
    ]


ARTICLE = {"id": 7, "title": "Fees", "html_url": "https://a.example/hc/7", "draft": False}
ARTICLE["body"] = "<p>Use <a href='/hc/8'>the form</a>.</p><h1>Abroad</h1><p>£9.</p>"


@pytest.mark.parametrize(
    "wrap", [lambda x: {"articles": x}, lambda x: x, lambda x: [{"results": x}]]
)
def test_a_help_centre_gives_its_public_articles(passages, wrap):
    others = [{"draft": True}, {"user_segment_id": 5}, {"body": None}]
    articles = [ARTICLE, *(ARTICLE | {"id": 8, "title": "Secret"} | each for each in others)]
    found = passages("export.json", json.dumps(wrap(articles)))
    assert [(each.section, each.text, each.place, each.url) for each in found] == [
        ("Fees", "Use the form (https://a.example/hc/8).", "article 7", ARTICLE["html_url"]),
        ("Fees > Abroad", "£9.", "article 7", ARTICLE["html_url"]),
    ]


def test_a_site_generator_s_tags_go_unless_they_are_code_or_a_condition(read):
    page = (
        '# Post\n\n{{< hint style="info" >}}\nSee [the form]({% page "/f" %}).\n{{< /hint >}}\n\n'
        '{% callout info %}Ask [us](#us){:target="_blank"}.{% endcallout %}\n\n'
        "{% comment %}\nStaff pay £1.\n{% endcomment %}\n\n"
        "{% if pro %}\n\nIt is free.\n\n```\n{% raw %}\n```\n"
    )
    ((_, text),) = read("a.md", page)
    assert text == "See the form.\nAsk us.\n{% if pro %}\nIt is free.\n{% raw %}"
