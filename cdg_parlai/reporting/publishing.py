"""From scored runs to a report's files, for `cdg-parlai report` and for experiments alike."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from parlai.utils import logging

from cdg_parlai import __version__
from cdg_parlai.core.saving import replacing, write_text
from cdg_parlai.reporting import page
from cdg_parlai.reporting.columns import Column, usual_columns
from cdg_parlai.reporting.paper_table import write_table
from cdg_parlai.reporting.pooling import pool
from cdg_parlai.reporting.standings import standing
from cdg_parlai.reporting.systems import CONSTANT
from cdg_parlai.reporting.turns import Turn

FORMAT, VERSION = "cdg_parlai report", 2
FILES = ("report.*", "table.*", "scores.jsonl")


def publish(
    folder: Path,
    found: Mapping[str, Any],
    turns: Sequence[Turn],
    columns: Sequence[Column] = (),
    against: str | None = None,
) -> dict[str, Any]:
    """Adds the rows and the standings to what was `found`, and writes it all.

    against: the row that the others are tested against. By default it is the first.
    """
    rows = pool(found.get("systems", []), turns)
    systems = [row.name for row in rows if not row.is_baseline]
    against = against or (systems[0] if len(systems) > 1 else CONSTANT)
    scores = {part: each["scores"] for row in rows[::-1] for part, each in row.slices.items()}
    standings = {each: standing(each, rows, against) for each in columns or usual_columns(scores)}
    if systems and (lacking := [each.heading for each in standings if not standings[each]]):
        logging.warning(f"no row has {', '.join(lacking)}; check the columns and --metrics")
    report = {"format": FORMAT, "version": VERSION, "cdg_parlai": __version__}
    report |= {"failed": {}, "agreement": {}, **found}
    report |= {"rows": [row.as_json() for row in rows], "against": against}
    report["columns"] = list(filter(None, standings.values()))
    with replacing(folder / "scores.jsonl") as file:
        file.writelines(json.dumps(turn).encode() + b"\n" for turn in turns)
    write_table(folder, {found.get("data", {}).get("task", ""): report})
    write_text(folder / "report.json", json.dumps(report, indent=1))
    write_text(folder / "report.html", page.render(report, turns))
    return report
