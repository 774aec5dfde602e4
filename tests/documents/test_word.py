"""Word documents."""

import docx
from docx.oxml import parse_xml
from docx.oxml.ns import nsdecls
from docx.shared import Pt


def saved(fill):
    def save(file):
        fill(document := docx.Document())
        document.save(file)

    return save


def with_xml(document, xml):
    document.element.body.insert(-1, parse_xml(f"<w:p {nsdecls('w', 'r')}>{xml}</w:p>"))


def run(text, properties=""):
    return f'<w:r><w:rPr>{properties}</w:rPr><w:t xml:space="preserve">{text}</w:t></w:r>'


def test_headings_and_lists_keep_their_shape_and_steps_count_on_past_a_note(read):
    def fill(document):
        document.sections[0].header.paragraphs[0].text = "Internal"
        document.add_heading("Kettle", 0)
        document.add_heading("Reset", 1)
        for text, style in [("Off", "List Number"), ("Plug", "List Bullet 2"), ("Wait.", None)]:
            document.add_paragraph(text, style)
        document.add_paragraph("On", "List Number")

    assert read("a.docx", saved(fill)) == [("Kettle > Reset", "1. Off\n  - Plug\nWait.\n2. On")]


def test_it_reads_as_it_would_with_its_changes_accepted(read):
    def fill(document):
        link = document.part.relate_to("https://a.example", "/hyperlink", is_external=True)
        with_xml(
            document,
            run("It is ")
            + "<w:del><w:r><w:delText>£12</w:delText></w:r></w:del>"
            + f"<w:moveFrom>{run('£11')}</w:moveFrom>"
            + run("£10", "<w:strike/>")
            + run("£9", "<w:vanish/>")
            + f"<w:ins>{run('£8')}</w:ins>"
            + run("1", '<w:vertAlign w:val="superscript"/>')
            + f'<w:hyperlink r:id="{link}">{run(" online")}</w:hyperlink>',
        )

    assert read("a.docx", saved(fill)) == [("a", "It is £8 [1] online (https://a.example)")]


def test_a_merged_cell_belongs_to_all_its_rows_and_columns(read):
    def fill(document):
        table = document.add_table(3, 3)
        table.cell(1, 0).merge(table.cell(2, 0))
        table.cell(2, 1).merge(table.cell(2, 2))
        texts = {(0, 0): "To", (0, 1): "Van", (0, 2): "Air", (1, 0): "UK", (1, 1): "£4"}
        for place, text in (texts | {(1, 2): "£9", (2, 1): "£20"}).items():
            table.cell(*place).text = text

    assert read("a.docx", saved(fill)) == [
        ("a", "To: UK; Van: £4; Air: £9\nTo: UK; Van: £20; Air: £20")
    ]


def test_headings_that_were_only_made_large_or_bold_count(read):
    def fill(document):
        for topic in ("Pets", "Coats"):
            document.add_paragraph().add_run(topic).font.size = Pt(18)
            document.add_paragraph().add_run(f"{topic} inside?").bold = True
            document.add_paragraph("Ask at the front desk first.")

    found = [section for section, _ in read("a.docx", saved(fill))]
    assert found == ["a > Pets > Pets inside?", "a > Coats > Coats inside?"]


def test_a_paragraph_s_first_line_may_have_a_heading_s_style(read):
    def fill(document):
        document.add_heading("Pets", 2)
        document.add_paragraph("Leave them at home.")
        paragraph = document.add_paragraph()
        paragraph.add_run("Coats", "Heading 2 Char")
        paragraph.add_run("\nHang them up.")

    assert [section for section, _ in read("a.docx", saved(fill))] == ["a > Pets", "a > Coats"]
