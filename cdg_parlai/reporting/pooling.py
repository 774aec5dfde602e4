"""A table's row: the runs of one system, a run for each seed, taken together."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from statistics import fmean, stdev
from typing import Any

import numpy as np

from cdg_parlai.evaluation.guards import LIMITS, failed_guards
from cdg_parlai.evaluation.significance import Sample, mean_of
from cdg_parlai.evaluation.statistics import is_enough
from cdg_parlai.reporting.glossary import meaning
from cdg_parlai.reporting.systems import GOLD
from cdg_parlai.reporting.turns import Turn

Run = Mapping[str, Any]  # one of a report's "systems"


class Row:
    def __init__(self, runs: Sequence[Run], turns: Sequence[Sequence[Turn]]) -> None:
        self._runs, self._turns = runs, turns
        self.name: str = runs[0]["name"]
        self.is_baseline: bool = runs[0]["is_baseline"]
        self.slices = {part: self._slice(part) for part in runs[0]["slices"]}

    def as_json(self) -> dict[str, Any]:
        return {
            "name": self.name,
            "is_baseline": self.is_baseline,
            "seeds": [run.get("seed") for run in self._runs],
            "slices": self.slices,
        }

    def entry(self, part: str, name: str) -> dict[str, Any] | None:
        return self.slices[part]["scores"].get(name) if part in self.slices else None

    def sample(self, part: str, name: str) -> Sample | None:
        """None if the score is no average over turns, or has too few of them."""
        own = [
            [t for t in run if name in t["scores"] and part in t["slices"]] for run in self._turns
        ]
        contexts = [tuple(turn["history"]) for turn in own[0]]
        if not is_enough(contexts):
            return None
        values = np.array([[turn["scores"][name] for turn in run] for run in own])
        return Sample(values, contexts, [turn["groups"].get(name, "") for turn in own[0]])

    def _slice(self, part: str) -> dict[str, Any]:
        summaries = [run["slices"][part] for run in self._runs]
        scores = {
            name: self._pooled(part, name, [each["scores"][name] for each in summaries])
            for name in summaries[0]["scores"]
            if all(name in each["scores"] for each in summaries)
        }
        failed = dict(failed_guards({name: entry["value"] for name, entry in scores.items()}))
        flags = {
            name: _flag(name, scores[name]["value"])
            for name in failed
            if any(name in each["failed_guards"] for each in summaries)  # some slices are exempt
        }
        for name, entry in scores.items():
            entry["is_void"] = bool(flags) and self.name != GOLD and meaning(name, part).is_control
        return {
            "count": summaries[0]["count"],
            "is_enough": summaries[0].get("is_enough", True),  # version 1 did not ask
            "flags": flags,
            "scores": scores,
        }

    def _pooled(self, part: str, name: str, entries: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
        if len(entries) == 1:
            return dict(entries[0])
        values = [each["value"] for each in entries]
        pooled: dict[str, Any] = {"value": fmean(values), "sd": stdev(values)}
        if sample := self.sample(part, name):
            low, high = mean_of(sample).interval
            is_bounded = meaning(name).is_share and not name.endswith("_sim")
            pooled["interval"] = [max(low, 0), min(high, 1)] if is_bounded else [low, high]
        return pooled


def pool(runs: Sequence[Run], turns: Sequence[Turn]) -> list[Row]:
    """Runs that share a name are one row."""
    by_run, by_name = defaultdict(list), defaultdict(list)
    for turn in turns:
        by_run[turn["system"], turn["seed"]].append(turn)
    for run in runs:
        by_name[run["name"]].append(run)
    return [
        Row(own, [by_run[name, run.get("seed")] for run in own]) for name, own in by_name.items()
    ]


def _flag(name: str, value: float) -> str:
    least, most, fault = LIMITS[name]
    limit = f"at least {least:.0%}" if value < least else f"at most {most:.0%}"
    return f"{fault} ({meaning(name).title.lower()}: {value:.1%}; allowed: {limit})"
