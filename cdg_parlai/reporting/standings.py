"""Who is ahead in a column, and whether that is beyond chance."""

from collections.abc import Mapping, Sequence
from itertools import combinations
from typing import Any

from cdg_parlai.evaluation.significance import LEVEL, Estimate, Sample, difference, holm
from cdg_parlai.reporting.columns import Column
from cdg_parlai.reporting.glossary import meaning
from cdg_parlai.reporting.pooling import Row
from cdg_parlai.reporting.systems import CONSTANT, GOLD

Pair = tuple[str, str]


def standing(column: Column, rows: Sequence[Row], against: str | None) -> dict[str, Any] | None:
    """None if no row has the column's score."""
    part = column.slice_among(part for row in rows for part in row.slices) or ""
    entries = {row.name: entry for row in rows if (entry := row.entry(part, column.score))}
    if not entries:
        return None
    samples = {row.name: found for row in rows if (found := row.sample(part, column.score))}
    systems = [name for name in entries if name not in (GOLD, CONSTANT)]
    tests = _tests([(name, against or "") for name in systems if name != against], samples)
    lead = _lead(meaning(column.score, part).better, systems, entries, samples)
    if systems and not all(row.slices[part]["is_enough"] for row in rows if row.name in entries):
        lead = {"leaders": [], "finding": "There is too little data to say."}
    return {
        "heading": column.heading,
        "slice": part,
        "score": column.score,
        "against": {name: test for (name, _), test in tests.items()},
        **lead,
    }


def _tests(pairs: Sequence[Pair], samples: Mapping[str, Sample]) -> dict[Pair, dict[str, Any]]:
    """Of those pairs that answered the same turns, corrected for their number."""
    found: dict[Pair, Estimate] = {
        (a, b): difference(samples[a], samples[b])
        for a, b in pairs
        if a in samples and b in samples and samples[a].contexts == samples[b].contexts
    }
    corrected = holm([each.p for each in found.values()])
    return {
        pair: each._asdict() | {"corrected_p": p, "is_clear": p < LEVEL}
        for (pair, each), p in zip(found.items(), corrected, strict=True)
    }


def _lead(
    better: int, systems: Sequence[str], entries: Mapping[str, Any], samples: Mapping[str, Sample]
) -> dict[str, Any]:
    """The leader is chosen after the fact, so its tests are corrected for every pair of rows."""
    counting = [name for name in systems if not entries[name]["is_void"]]
    if not better or not systems:
        return {"leaders": [], "finding": ""}
    merit = {name: better * entry["value"] for name, entry in entries.items()}
    if not counting:
        top = _named(max(systems, key=lambda name: merit[name]))
        return {"leaders": [], "finding": f"No score counts: all are flagged. The best is {top}."}
    field = sorted(counting, key=lambda name: -merit[name]) + [CONSTANT] * (CONSTANT in entries)
    best, *rivals = field
    leaders = [name for name in counting if merit[name] == merit[best]]
    tests = _tests(list(combinations(field, 2)), samples)
    outcomes: dict[str, list[str]] = {}
    for rival in rivals:
        outcome = _outcome(tests.get((best, rival)), merit[best] - merit[rival])
        outcomes.setdefault(outcome, []).append(rival)
    said = [outcome.format(_listed(names)) for outcome, names in outcomes.items()]
    finding = f"{_named(best)} is {'; '.join(said) or 'the only system that counts'}."
    if void := [name for name in systems if merit[name] > merit[best]]:
        finding += f" Better still, but flagged and so void: {_listed(void)}."
    return {"leaders": leaders, "finding": finding}


def _outcome(test: Mapping[str, Any] | None, lead: float) -> str:
    if not lead:
        return "level with {}"
    side = "ahead of {}" if lead > 0 else "behind {}"
    if not test:
        return f"{side}, untested"
    return f"{side}, beyond chance" if test["is_clear"] else f"{side}, but that may be chance"


def _listed(names: Sequence[str]) -> str:
    *others, last = map(_named, names)
    return f"{', '.join(others)} and {last}" if others else last


def _named(name: str) -> str:
    return "a constant reply" if name == CONSTANT else f"“{name}”"
