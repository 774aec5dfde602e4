"""Reports as the table of a paper: `table.tex`, `table.md` and `table.csv`."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from cdg_parlai.core.saving import write_text
from cdg_parlai.core.tables.writing import spreadsheet
from cdg_parlai.reporting.glossary import meaning
from cdg_parlai.reporting.tables import Typeset, latex, latex_text, markdown, markdown_text

Report = Mapping[str, Any]
Reports = Mapping[str, Report]  # by task

_FIELDS = (
    *("task", "system", "column", "slice", "score", "seeds", "value", "sd", "low", "high"),
    *("against", "difference", "p", "corrected_p", "flags"),
)
_ARROWS = {"↑": r" $\uparrow$", "↓": r" $\downarrow$", "": ""}


def write_table(folder: Path, reports: Reports) -> None:
    cells, notes = _cells(reports), [" ".join(each.split()) for each in _notes(reports)]
    labels = 1 + (len(reports) > 1)
    write_text(folder / "table.tex", latex(cells, labels) + "".join(f"% {n}\n" for n in notes))
    listed = "".join(f"- {markdown_text(note)}\n" for note in notes)
    write_text(folder / "table.md", f"{markdown(cells)}\n{listed}")
    write_text(folder / "table.csv", spreadsheet([_FIELDS, *_records(reports)]))


def entry_of(row: Mapping[str, Any], column: Mapping[str, Any]) -> dict[str, Any] | None:
    return row["slices"].get(column["slice"], {}).get("scores", {}).get(column["score"])


def width_of(entry: Mapping[str, Any]) -> list[float]:
    """Its interval, unless that has no width: equal scores say nothing of how far off they are."""
    low, high = entry.get("interval") or (0, 0)
    return [low, high] if high - low > 1e-9 else []


def _cells(reports: Reports) -> list[list[object]]:
    every = {each["heading"]: each for report in reports.values() for each in report["columns"]}
    cells: list[list[object]] = [["Task", "System", *map(_heading, every.values())]]
    for task, report in reports.items():
        own = {column["heading"]: column for column in report["columns"]}
        lines = {
            row["name"]: [_figure(row, own[h]) if h in own else "" for h in every]
            for row in report["rows"]
        }
        lines |= {name: ["failed"] for name in report["failed"]}
        for name, line in lines.items():
            cells.append([task, name, *line])
            if figures := report.get("paper", {}).get(name):
                cells.append([task, f"{name}, in the paper", *(figures.get(h) for h in every)])
    padded = [[*line, *[""] * (2 + len(every) - len(line))] for line in cells]
    return [line[len(reports) == 1 :] for line in padded]


def _heading(column: Mapping[str, Any]) -> Typeset:
    text, arrow = column["heading"], meaning(column["score"], column["slice"]).arrow
    return Typeset(f"{markdown_text(text)} {arrow}".strip(), latex_text(text) + _ARROWS[arrow])


def _figure(row: Mapping[str, Any], column: Mapping[str, Any]) -> Typeset | str:
    if not (entry := entry_of(row, column)):
        return ""
    shown = meaning(column["score"], column["slice"]).shown
    plain = math = shown(entry["value"])
    if row["name"] in column["leaders"]:
        plain, math = f"**{plain}**", rf"\mathbf{{{math}}}"
    marks = [(r"\*", "*")] * column["against"].get(row["name"], {}).get("is_clear", False)
    marks += [("†", r"\dagger")] * entry["is_void"]
    if marks:
        plain += "".join(mark for mark, _ in marks)
        math += "^{" + "".join(mark for _, mark in marks) + "}"
    if "sd" in entry:
        return Typeset(f"{plain} ± {shown(entry['sd'])}", rf"${math} \pm {shown(entry['sd'])}$")
    if bounds := list(map(shown, width_of(entry))):
        small = rf"{{\scriptsize $[{', '.join(bounds)}]$}}"
        return Typeset(f"{plain} ({' to '.join(bounds)})", f"${math}$ {small}")
    return Typeset(plain, f"${math}$")


def _notes(reports: Reports) -> Iterator[str]:
    yield "Shares are in percent. Bold is the best system whose score counts."
    yield "Several seeds give a mean and its standard deviation, and one run a 95% interval."
    for task, report in reports.items():
        where = f"{task}: " * (len(reports) > 1)
        if any(column["against"] for column in report["columns"]):
            yield (
                f"{where}A star marks a difference from {report['against']} with p < 0.05, over "
                "seeds and contexts, after Holm's correction for the number of rows."
            )
        for row in report["rows"]:
            voided = {
                c["slice"] for c in report["columns"] if (entry_of(row, c) or {}).get("is_void")
            }
            for part in sorted(voided):
                flags = "; ".join(row["slices"][part]["flags"].values())
                yield f"{where}A dagger voids the scores of {row['name']} ({part}): it {flags}."
        for name, reason in report["failed"].items():
            yield f"{where}{name} failed: {reason}"


def _records(reports: Reports) -> Iterator[list[object]]:
    for task, report in reports.items():
        for row in report["rows"]:
            for column in report["columns"]:
                if entry := entry_of(row, column):
                    test = column["against"].get(row["name"], {})
                    yield [
                        *(task, row["name"], column["heading"], column["slice"], column["score"]),
                        *(len(row["seeds"]), entry["value"], entry.get("sd")),
                        *(width_of(entry) or (None, None)),
                        report["against"] if test else None,
                        *map(test.get, ("value", "p", "corrected_p")),
                        " ".join(row["slices"][column["slice"]]["flags"]),
                    ]
