"""A table's cells, from what `cdg-parlai report` or `parlai eval_model` wrote."""

import json
from pathlib import Path
from typing import Any

from scipy.stats import binomtest

from cdg_parlai.engine.checkpoint import Checkpoint
from cdg_parlai.reporting.experiments import Column
from cdg_parlai.reporting.page import shown


def score(name: str, part: str = "task") -> Column:
    """The report's score with its interval, in the first slice whose name begins with `part`."""

    def read(out: Path) -> str:
        found = _slice(out, part)["scores"].get(name)
        if not found:
            return ""
        bounds = " to ".join(shown(each, name) for each in found.get("interval", ()))
        return shown(found["value"], name) + (f" ({bounds})" if bounds else "")

    return read


def guards(part: str = "task") -> Column:
    return lambda out: ", ".join(_slice(out, part)["failed_guards"]) or "none"


def correlation(suffix: str, kind: str) -> Column:
    """For each control rating, the correlation of that attribute's score."""

    def read(out: Path) -> str:
        return "; ".join(
            f"{name.removesuffix(suffix)} {each[kind]:.2f}"
            for rating, found in _json(out)["agreement"].items()
            for name, each in found["metrics"].items()
            if name.endswith(suffix) and rating.split()[0] == name.removesuffix(suffix)
        )

    return read


def metric(name: str) -> Column:
    def read(out: Path) -> str:
        value = _json(out)["report"].get(name)
        return "" if value is None else f"{100 * value:.1f}"

    return read


def accuracy(out: Path) -> str:
    report = _json(out)["report"]
    low, high = binomtest(
        round(report["verdict_acc"] * report["exs"]), report["exs"]
    ).proportion_ci()
    return f"{100 * report['verdict_acc']:.1f} ({100 * low:.1f} to {100 * high:.1f})"


def trained_weights(out: Path) -> str:
    weights = Checkpoint.load(_json(out)["opt"]["model_file"]).weights
    return f"{sum(each.numel() for each in weights.values()) / 1e6:.2f}M"


def tokens_a_second(out: Path) -> str:
    report = _json(out)["report"]
    return f"{report['exps'] * report['gen_n_toks']:.1f}"


def page(out: Path) -> str:
    return str(out / "report.html")


def _json(out: Path) -> dict[str, Any]:
    return json.loads((out / "report.json").read_bytes())


def _slice(out: Path, part: str) -> dict[str, Any]:
    slices = _json(out)["systems"][0]["slices"]
    return next(summary for name, summary in slices.items() if name.startswith(part))
