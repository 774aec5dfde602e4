"""The reports of an experiment's runs, joined into the makings of one."""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from cdg_parlai.reporting.glossary import CORRELATIONS, common_name
from cdg_parlai.reporting.turns import Turn

Result = tuple[Path, dict[str, Any]]  # a report's folder, and its system's name and seed if any


def gather(results: Iterable[Result]) -> tuple[dict[str, Any], list[Turn]]:
    found: dict[str, Any] = {"systems": []}
    turns = []
    for folder, own in results:
        report = json.loads((folder / "report.json").read_bytes())
        found["data"] = report.get("data", {})
        found["systems"] += [each | own for each in report.get("systems") or [_judge(report)]]
        renamed = {"system": own["name"], "seed": own["seed"]} if own else {}
        lines = (folder / "scores.jsonl").read_bytes().splitlines()
        turns += [json.loads(line) | renamed for line in lines]
    return found, turns


def _judge(report: dict[str, Any]) -> dict[str, Any]:
    """A judge as a system, with a slice for each correlation with each kind of rating."""
    slices = {
        f"{method}, {kind}": {
            "count": found["count"],
            "failed_guards": {},
            "scores": {
                common_name(name): {
                    "value": each[method],
                    "interval": each.get(f"{method}_interval"),
                }
                for name, each in found["metrics"].items()
            },
        }
        for kind, found in report["agreement"].items()
        for method in CORRELATIONS
    }
    return {"is_baseline": False, "notes": [], "slices": slices}
