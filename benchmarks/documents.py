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
from cdg_parlai.retrieval.isolation import Isolated
from cdg_parlai.retrieval.reading import Limits
from cdg_parlai.tasks import notes

PAGES = {"pdf": 10}  # in the shorter file
USUAL_PAGES, ENTRIES_PER_PAGE = 50, 6

Entries = list[tuple[str, str]]  # questions and their answers


def compare_sizes(workload: Workload) -> None:
    facts, random = [fact for note in notes.read("train") for fact in note.facts], Random(0)
    entries = [
        (random.choice(facts).questions[0], " ".join(x.sentence for x in random.sample(facts, 4)))
        for _ in range(10 * USUAL_PAGES * ENTRIES_PER_PAGE)
    ]
    print("\n| Format | Pages | Seconds | For ten times the pages | Ratio | Over rounds |")
    print("| --- " * 6 + "|")
    for suffix, write in _WRITERS.items():
        if suffix == "pdf" and not shutil.which("chromium"):
            print("| pdf | skipped: it needs chromium on the PATH |")
            continue
        contestants, least = {}, PAGES.get(suffix, USUAL_PAGES)
        for pages in (least, 10 * least):
            file = Path(workload.scratch, f"{pages}.{suffix}")
            write(file, entries[: pages * ENTRIES_PER_PAGE])
            contestants[str(pages)] = Contestant(
                "documents.reading", {"name": str(file), "times": 10 * least // pages}
            )
        results = contest.run(contestants, None, [None] * workload.rounds)
        few, many = ([each["seconds"] for each in rounds] for rounds in results.values())
        few = [seconds / 10 for seconds in few]
        ratios = [slow / fast for fast, slow in zip(few, many, strict=True)]
        print(
            f"| {suffix} | {least} | {sum(few) / len(few):.2f} | {sum(many) / len(many):.2f} "
            f"| {sum(many) / sum(few):.1f} | {min(ratios):.1f} to {max(ratios):.1f} |",
            flush=True,
        )


def reading(name: str, times: int) -> Callable[[None], dict[str, float]]:
    """The reading process starts in the warm-up, since its start would flatter the ratio."""
    reader = Isolated(Limits())

    def read(job: None) -> dict[str, float]:
        for _ in range(times):  # so that a noisy machine troubles both sizes for as long
            found = reader.read(Path(name), name)
            assert not found.problem, found.problem
        return {"Passages": len(found.passages)}

    return read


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
