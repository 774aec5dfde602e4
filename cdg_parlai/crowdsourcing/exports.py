"""The files that a study gives. All are made afresh from its submissions."""

import json
import shlex
from collections.abc import Iterable, Iterator
from dataclasses import asdict
from statistics import fmean
from typing import Any

from cdg_parlai.core.saving import write_text
from cdg_parlai.core.tables.writing import spreadsheet
from cdg_parlai.crowdsourcing.analysis import analyse, grouped
from cdg_parlai.crowdsourcing.ratings import Rating, ratings
from cdg_parlai.crowdsourcing.study import Study
from cdg_parlai.crowdsourcing.tables import tables
from cdg_parlai.reporting import rows
from cdg_parlai.reporting.tables import latex, markdown

VERSION = 1


def export(study: Study, failed_share: float) -> str:
    """Write the files, and return what to tell the user."""
    found, results = ratings(study, failed_share), analyse(study, failed_share)
    files = {"acute_pairs.jsonl": _lines(_acute(study))} if study.protocol == "pairwise" else {}
    if found:
        flat = [_row(study, each) for each in found]
        files |= {
            "ratings.jsonl": _lines(flat),
            "ratings.csv": spreadsheet([list(flat[0]), *(_cells(row) for row in flat)]),
            "means.jsonl": _lines(_means(study, [each for each in found if each.is_kept])),
            "results.json": json.dumps(results, indent=1),
            "table.md": "\n".join(map(markdown, tables(results))),
            "table.tex": "\n".join(map(latex, tables(results))),
        }
    for name, text in files.items():
        write_text(study.folder / name, text)
    if not found:
        return f"{study.folder} has no ratings yet."
    report = ["--ratings", str(study.folder / "means.jsonl"), "--out", str(study.folder / "report")]
    return (
        f"\n{files['table.md']}\nRaters who count: {results['raters']}. Brackets hold 95% "
        f"intervals, and agreement is Krippendorff's alpha. The files are in {study.folder}.\n"
        f"To set automatic metrics beside the ratings: cdg-parlai report {shlex.join(report)}"
    )


def _lines(content: Iterable[object]) -> str:
    return "".join(json.dumps(each) + "\n" for each in content)


def _row(study: Study, rating: Rating) -> dict[str, Any]:
    item = study.items[rating.item]
    context = {"attributes": item.attributes, "knowledge": item.knowledge}
    return {"version": VERSION, "protocol": study.protocol} | asdict(rating) | context


def _cells(row: dict[str, Any]) -> list[object]:
    attributes = json.dumps(row["attributes"], ensure_ascii=False)
    return list((row | {"history": "\n".join(row["history"]), "attributes": attributes}).values())


def _means(study: Study, kept: Iterable[Rating]) -> Iterator[dict[str, Any]]:
    """Each different reply with its mean ratings, as `cdg-parlai report --ratings` reads them."""
    for own in grouped(kept, lambda each: (each.item, each.history, each.response)).values():
        item, by_question = study.items[own[0].item], grouped(own, lambda each: each.question)
        yield {
            "version": rows.VERSION,
            "history": own[0].history,
            "attributes": item.attributes,
            "response": own[0].response,
            "reference": item.reference,
            "ratings": {name: fmean(r.value for r in each) for name, each in by_question.items()},
        }


def _acute(study: Study) -> Iterator[dict[str, Any]]:
    """A `pairings_filepath` for ParlAI's ACUTE-Eval. Only the last turn is the system's own."""
    for number, item in enumerate(study.items):
        history = [{"id": "context", "text": turn} for turn in item.history]
        yield {
            "is_onboarding": False,
            "speakers_to_eval": list(item.replies),
            "dialogue_ids": [f"{number}/{side}" for side in range(2)],
            "dialogue_dicts": [
                {"speakers": ["context", name], "dialogue": [*history, {"id": name, "text": text}]}
                for name, text in item.replies.items()
            ],
        }
