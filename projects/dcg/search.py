"""Scores models trained on `--cdg-split search`, leaving the test combinations out of the grid.

It takes the flags of `cdg-parlai report`, and prints a Markdown row for each of --models.
"""

from dataclasses import replace
from pathlib import Path

from cdg_parlai.evaluation.control import asked_measures
from cdg_parlai.evaluation.guards import Parroting
from cdg_parlai.evaluation.language import LanguageModel
from cdg_parlai.reporting.command import Report
from cdg_parlai.reporting.exam import Exam
from cdg_parlai.reporting.models import Model
from cdg_parlai.reporting.summary import Scored
from cdg_parlai.reporting.systems import System
from cdg_parlai.tasks.dailydialog import TEST_COMBINATIONS

CONTROL = ["emotion_macro_acc", "emotion_outside_macro_acc", "act_macro_acc"]
COLUMNS = {
    "grid, seen": CONTROL,
    "grid, unseen": CONTROL,
    "grid": ["different", "short", "context_fit"],
}
SEEN_CONTEXTS = 6  # the few held-out combinations get all of --grid-contexts


def main() -> None:
    parser = Report.setup_args()
    parser.set_defaults(task="cdg_parlai:dailydialog_cg", metrics="judge,outside", grid_contexts=32)
    opt = parser.parse_args()
    opt.update(cdg_split="search", datatype="valid")
    whole = Exam.read(opt)
    first = list(dict.fromkeys(each.history for each in whole.grid))[:SEEN_CONTEXTS]
    grid = [
        each
        for each in whole.grid
        if tuple(each.attributes.values()) not in TEST_COMBINATIONS
        and (each.history in first or not whole.is_seen(each.attributes))
    ]
    exam = replace(whole, task=[], grid=grid)
    measures = [*asked_measures(opt), Parroting(opt), LanguageModel(opt, [q.history for q in grid])]
    headings = [f"{part}: {name}" for part, names in COLUMNS.items() for name in names]
    print(f"| Model | {' | '.join(headings)} |\n{'| --- ' * (1 + len(headings))}|")
    for spec in opt["models"]:
        replies = Model(opt, spec).replies(grid, Path(opt["out"], "cache"), opt["batchsize"])
        scored = Scored(System(spec, replies, "model"), exam, measures)
        scores = {part: scored.summary(part)["scores"] for part in COLUMNS}
        cells = [
            f"{100 * scores[part][name]['value']:.0f}" for part in COLUMNS for name in COLUMNS[part]
        ]
        print(f"| {' | '.join([spec, *cells])} |", flush=True)


if __name__ == "__main__":
    main()
