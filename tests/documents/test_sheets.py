"""A table of questions and answers as a bot's documents."""

import openpyxl
import pytest

from cdg_parlai import CdgError
from cdg_parlai.retrieval.passages import read_each

ENTRIES = [("faq > Dogs?", "No, sorry."), ("faq > Coats", "Yes.\nAsk us.")]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("faq.csv", 'question,answer\nDogs?,"No, sorry."\nCoats,"Yes.\nAsk us."'),
        (
            "faq.csv",
            'Our FAQ\r\n\r\nANSWER;Question\r\nNo, sorry.;Dogs?\r\n;\r\n"Yes.\r\nAsk us.";Coats',
        ),
        ("faq.tsv", "Q\tA\tNotes\nDogs?\tNo, sorry.\tSecret\nCoats\t<p>Yes.</p><p>Ask us.</p>\t"),
        ("faq.tsv", "Question\tAnswer\nDogs?\tNo, sorry.\nCoats\t**Yes.**\\n\\nAsk us."),
    ],
)
def test_each_row_is_an_entry(read, name, content):
    assert read(name, content, True) == ENTRIES


def test_a_workbook_cites_its_rows_and_names_those_that_it_skips(tmp_path):
    book = openpyxl.Workbook()
    sheet = book.active
    sheet.title = "Post"
    for row in [
        ["Topic", "Question", "Answer", "URL", "Status"],
        ["UK", "Days?", 2, "https://a.example"],
        [None, "Fee?", 8.5],
        [None, "Tax?", "#N/A"],
        [None, "Air?", "Soon.", None, "Draft"],
        [None, "Sea?"],
        ["EU", "Code?", "STAFF50"],
    ]:
        sheet.append(row)
    sheet.merge_cells("A2:A6")
    sheet["C3"].number_format = '"£"0.00'
    sheet.row_dimensions[7].hidden = True
    book.copy_worksheet(sheet).sheet_state = "hidden"
    book.save(tmp_path / "faq.xlsx")
    (reading,) = read_each("", str(tmp_path))
    assert [(each.section, each.text, each.place, each.url) for each in reading.passages] == [
        ("Post > UK > Days?", "2", 'sheet "Post", row 2', "https://a.example"),
        ("Post > UK > Fee?", "£8.50", 'sheet "Post", row 3', ""),
    ]
    causes = [
        "row 7 is left out: it is hidden",
        "it is hidden",
        'cell C4 ("answer") holds',
        '"status" is Draft',
        "6: the answer is empty",
    ]
    assert all(cause in notice for cause, notice in zip(causes, reading.notices, strict=True))


def test_another_kind_of_table_is_not_quoted_to_customers(read):
    with pytest.raises(CdgError, match="begins 'name, email'; a sheet is read by its \"question\""):
        read("customers.csv", "name,email\nAda,ada@a.example")
