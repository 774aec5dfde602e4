"""The documents bot beside a threshold on the search's score, on the example help pages.

Each system's threshold is chosen on the validation questions, and then scored on the test ones.
"""

import json
import sys
from collections.abc import Callable
from pathlib import Path
from statistics import fmean

from cdg_parlai.evaluation.answerability import auroc
from cdg_parlai.evaluation.thresholds import choose, operating_points
from cdg_parlai.retrieval.library import Library
from cdg_parlai.serving.api import load

EXAMPLES = Path(__file__).parents[2] / "examples"


def verdicts(fold: str, rate: Callable[[list[str]], float]) -> list[tuple[bool, float]]:
    lines = (EXAMPLES / f"questions_{fold}.jsonl").read_text(encoding="utf-8").splitlines()
    return [(row["answerable"], rate(row["history"])) for row in map(json.loads, lines)]


def main(model_file: str = "zoo:cdg_parlai/fallback/model", fold: str = "test") -> None:
    folder = str(EXAMPLES / "help")
    search = Library("the folder", folder).search
    bot = load(model_file, knowledge_file=folder, loglevel="error")
    systems: dict[str, Callable[[list[str]], float]] = {
        # Squeezed to lie between 0 and 1, as a probability does.
        "BM25 on the last turn": lambda history: 1 - 1 / (1 + search.scores(history[-1:]).max()),
        "BM25 on three turns": lambda history: 1 - 1 / (1 + search.scores(history).max()),
        "The model": lambda history: bot.verdict(history).answerable_prob or 0,
    }
    print("| System | Accuracy | AUROC | Threshold |\n" + "| --- " * 4 + "|")
    for name, rate in systems.items():
        point = choose(operating_points(verdicts("valid", rate)), 1, 1)
        assert point
        found = verdicts(fold, rate)
        accuracy = fmean(gold == (score > point.threshold) for gold, score in found)
        print(f"| {name} | {accuracy:.0%} | {auroc(found):.2f} | {point.threshold:.2f} |")


if __name__ == "__main__":
    main(*sys.argv[1:])
