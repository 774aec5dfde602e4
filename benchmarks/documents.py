"""Reading documents: ten times the pages, in each format, against the time for a tenth."""

import csv
import json
import shutil
from collections.abc import Callable
from html import escape
from pathlib import Path
from random import Random

import docx
import openpyxl
from playwright.sync_api import sync_playwright

from benchmarks import contest
from benchmarks.contest import Contestant
from benchmarks.workload import Workload
from cdg_parlai.retrieval.reading import Limits, read_file
from cdg_parlai.tasks import notes

PAGES, ENTRIES_PER_PAGE = 50, 8

Entries = list[tuple[str, str]]  # questions and their answers


def compare_sizes(workload: Workload) -> None:
    facts, random = [fact for note in notes.read("train") for fact in note.facts], Random(0)
    entries = [
        (random.choice(facts).questions[0], " ".join(x.sentence for x in random.sample(facts, 4)))
        for _ in range(10 * PAGES * ENTRIES_PER_PAGE)
    ]
    print(f"\n| Format | {PAGES} pages, s | {10 * PAGES} pages, s | Ratio | Over rounds |")
    print("| --- " * 5 + "|")
    for suffix, write in _WRITERS.items():
        if suffix == "pdf" and not shutil.which("chromium"):
            print("| pdf | skipped: it needs chromium on the PATH |")
            continue
        contestants = {}
        for pages in (PAGES, 10 * PAGES):
            file = Path(workload.scratch, f"{pages}.{suffix}")
            write(file, entries[: pages * ENTRIES_PER_PAGE])
            contestants[str(pages)] = Contestant("documents.reading", {"name": str(file)})
        results = contest.run(contestants, None, [None] * workload.rounds)
        few, many = ([each["seconds"] for each in rounds] for rounds in results.values())
        ratios = [slow / fast for fast, slow in zip(few, many, strict=True)]
        print(
            f"| {suffix} | {sum(few) / len(few):.2f} | {sum(many) / len(many):.2f} "
            f"| {sum(many) / sum(few):.1f} | {min(ratios):.1f} to {max(ratios):.1f} |",
            flush=True,
        )


def reading(name: str) -> Callable[[None], dict[str, float]]:
    """Without the second process, whose start would flatter the ratio."""
    return lambda _: {"Passages": len(read_file(Path(name), name, False, Limits()))}


def _html(entries: Entries) -> str:
    return "".join(f"<h2>{escape(asked)}</h2><p>{escape(answer)}" for asked, answer in entries)


def _write_pdf(file: Path, entries: Entries) -> None:
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        page.set_content(_html(entries))
        page.pdf(path=file)


def _write_docx(file: Path, entries: Entries) -> None:
    document = docx.Document()
    heading = document.styles["Heading 2"]
    for asked, answer in entries:
        document.add_paragraph(asked, heading)
        document.add_paragraph(answer)
    document.save(str(file))


def _write_xlsx(file: Path, entries: Entries) -> None:
    book = openpyxl.Workbook()
    for row in [("question", "answer"), *entries]:
        book.active.append(row)
    book.save(file)


def _write_csv(file: Path, entries: Entries) -> None:
    with file.open("w", newline="", encoding="utf-8") as rows:
        csv.writer(rows).writerows([("question", "answer"), *entries])


def _text(write: Callable[[Entries], str]) -> Callable[[Path, Entries], object]:
    return lambda file, entries: file.write_text(write(entries), encoding="utf-8")


_WRITERS: dict[str, Callable[[Path, Entries], object]] = {
    "txt": _text(lambda entries: "".join(f"Q: {q}\nA: {a}\n\n" for q, a in entries)),
    "md": _text(lambda entries: "".join(f"## {q}\n\n{a}\n\n" for q, a in entries)),
    "html": _text(_html),
    "json": _text(lambda entries: json.dumps([{"title": q, "body": a} for q, a in entries])),
    "csv": _write_csv,
    "xlsx": _write_xlsx,
    "docx": _write_docx,
    "pdf": _write_pdf,
}
