"""A report as one self-contained page, and as a few lines for the terminal."""

import base64
import hashlib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import jinja2

from cdg_parlai.evaluation.statistics import FEWEST_CONTEXTS, FEWEST_TURNS
from cdg_parlai.reporting import labels
from cdg_parlai.reporting.glossary import meaning
from cdg_parlai.reporting.paper_table import entry_of, width_of
from cdg_parlai.reporting.systems import CONSTANT, GOLD
from cdg_parlai.reporting.turns import Turn

_FOLDER = Path(__file__).with_name("page_files")


def render(report: Mapping[str, Any], turns: Sequence[Turn]) -> str:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_FOLDER),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["label"] = _label
    environment.globals |= {"meaning": meaning, "entry_of": entry_of, "width_of": width_of}
    environment.globals |= {"labels": labels, "GOLD": GOLD}
    script = (_FOLDER / "turns.js").read_text(encoding="utf-8")
    return environment.get_template("page.html").render(
        report,
        slices=_slices(report["rows"]),
        browsed=_browsed(turns),
        too_little=f"fewer than {FEWEST_TURNS} turns or {FEWEST_CONTEXTS} contexts",
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )


def digest(report: Mapping[str, Any]) -> str:
    lines = []
    for system, row in zip(report.get("systems", []), report["rows"], strict=True):
        lines.append(system["name"])
        for part, summary in system["slices"].items():
            scores = {name: entry["value"] for name, entry in summary["scores"].items()}
            names = [name for name in scores if name.endswith(("_acc", "_sim", "_mae", "bleu-1"))]
            figures = [f"{name} {meaning(name).shown(scores[name])}" for name in names]
            figures += [f"{n} {name}" for name, n in summary.get("outcomes", {}).items() if n]
            lines.append(f"  {part}: {', '.join(figures)}")
            if flags := row["slices"][part]["flags"]:
                lines.append(f"    flagged: {'; '.join(flags.values())}")
    lines += [
        f"{each['first']} against {each['second']}: {each['caveat']}"
        for each in report.get("comparisons", [])
        if each["caveat"]
    ]
    for kind, found in report["agreement"].items():
        figures = [f"{name} {each['spearman']:.2f}" for name, each in found["metrics"].items()]
        lines.append(f"Spearman with {kind}: {', '.join(figures)}")
    return "\n".join([*lines, *findings(report)])


def findings(report: Mapping[str, Any]) -> list[str]:
    return [
        f"{each['heading']}: {each['finding']}" for each in report["columns"] if each["finding"]
    ]


def _slices(rows: Sequence[Mapping[str, Any]]) -> dict[str, dict[str, Any]]:
    """Each slice's size, and its scores and its guards as two sets of columns."""
    found = {}
    for part, summary in {p: each for row in rows for p, each in row["slices"].items()}.items():
        names = dict.fromkeys(n for row in rows for n in row["slices"].get(part, summary)["scores"])
        columns = [{"heading": meaning(n).title, "slice": part, "score": n} for n in names]
        guards = [each for each in columns if meaning(each["score"]).is_guard]
        found[part] = summary | {"tables": [[c for c in columns if c not in guards], guards]}
    return found


def _browsed(turns: Sequence[Turn]) -> dict[str, Any]:
    """For `turns.js`: each question once, with every run's reply to it."""
    names = list(dict.fromkeys(name for turn in turns for name in turn["scores"]))
    names = [name for name in names if "_macro_" not in name]  # a turn's is its plain score
    questions: dict[object, dict[str, Any]] = {}
    for turn in turns:
        if turn["system"] == CONSTANT:
            continue
        asked = [f"{name}: {_label({name: v})}" for name, v in turn["attributes"].items()]
        key = turn["turn"], tuple(turn["history"]), tuple(asked)
        shared = {name: turn.get(name) for name in ("history", "knowledge", "slices")}
        question = questions.setdefault(key, shared | {"asked": asked, "replies": []})
        scores = [round(turn["scores"][n], 3) if n in turn["scores"] else None for n in names]
        reply = [turn["system"], turn["seed"], turn["response"], _judged(turn), scores]
        question["replies"].append(reply)
    scores = [[meaning(name).title, meaning(name).is_share] for name in names]
    return {"scores": scores, "turns": list(questions.values())}


def _judged(turn: Turn) -> list[tuple[str, bool]]:
    """What was made of a reply, and whether each is as asked."""
    scores, seen = turn["scores"], turn["seen_as"].items()
    found = [(f"{name}: {value}", bool(scores[f"{name}_acc"])) for name, value in seen]
    if "verdict_acc" in scores:
        verdict = "refused" if turn["answerable"] is False else "answered"
        if turn["answerable_prob"] is not None:
            verdict += f" at {turn['answerable_prob']:.2f}"
        found.append((verdict, bool(scores["verdict_acc"])))
    return found


def _label(attributes: Mapping[str, Any]) -> str:
    return " + ".join(v if isinstance(v, str) else " ".join(v) for v in attributes.values())
