"""A report as one self-contained page, and as a few lines for the terminal."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import jinja2

_GUARDS = (
    *("different", "commonest_opening", "short", "stock", "echo", "names_feeling", "copy"),
    *("empty", "context_fit", "fluency_loss"),
)
_UNSCALED = ("_nli", "_loss")


def render(report: Mapping[str, Any]) -> str:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"shown": shown, "label": _label, "spread": _spread}
    return environment.get_template("page.html").render(report, guards=_GUARDS)


def digest(report: Mapping[str, Any]) -> str:
    lines = []
    for system in report.get("systems", []):
        lines.append(system["name"])
        for part, summary in system["slices"].items():
            scores = {name: entry["value"] for name, entry in summary["scores"].items()}
            names = [name for name in scores if name.endswith(("_acc", "_sim", "_mae", "bleu-1"))]
            figures = [f"{name} {shown(scores[name], name)}" for name in names]
            figures += [f"{n} {name}" for name, n in summary.get("outcomes", {}).items() if n]
            lines.append(f"  {part}: {', '.join(figures)}")
            if failed := summary["failed_guards"]:
                lines.append(f"    flagged: {'; '.join(failed.values())}")
    lines += [
        f"{each['first']} against {each['second']}: {each['caveat']}"
        for each in report.get("comparisons", [])
        if each["caveat"]
    ]
    for kind, found in report["agreement"].items():
        figures = [f"{name} {each['spearman']:.2f}" for name, each in found["metrics"].items()]
        lines.append(f"Spearman with {kind}: {', '.join(figures)}")
    return "\n".join(lines)


def shown(value: float, name: str) -> str:
    """Shares in percent, as the papers give them."""
    return f"{value:.2f}" if name.endswith(_UNSCALED) else f"{100 * value:.1f}"


def _label(attributes: Mapping[str, Any]) -> str:
    return " + ".join(v if isinstance(v, str) else " ".join(v) for v in attributes.values())


def _spread(points: Sequence[Sequence[float]]) -> list[list[float]]:
    """`points` stretched over the unit square."""
    ranges = [(min(axis), max(axis) - min(axis) or 1) for axis in zip(*points, strict=True)]
    return [[(x - low) / size for x, (low, size) in zip(p, ranges, strict=True)] for p in points]
