"""A table's columns. Each is a score in a slice, written like `grid/unseen/act_acc`."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

from cdg_parlai.core.errors import CdgError
from cdg_parlai.reporting.glossary import CORRELATIONS, is_score, meaning

_USUAL = ("verdict_acc", "right", "bleu-1", "meteor")


class Column(NamedTuple):
    heading: str
    part: str
    score: str

    @classmethod
    def parse(cls, text: str, heading: str = "") -> "Column":
        *parts, score = (each.strip() for each in text.lower().split("/"))
        if not is_score(score) or (parts and parts[0] not in ("task", "grid", *CORRELATIONS)):
            raise CdgError(
                f'there is no column "{text}"; name a score such as emotion_acc or bleu-1, after '
                "any slice such as grid/ or task/unseen/"
            )
        return cls.of(", ".join(parts) or "task", score, heading)

    @classmethod
    def of(cls, part: str, score: str, heading: str = "") -> "Column":
        where = "" if part == "task" else f" ({part})"
        return cls(heading or meaning(score).title + where, part, score)

    def slice_among(self, parts: Iterable[str]) -> str | None:
        """`task` also finds `task, seen`, when no turn is unseen."""
        found = [each for each in parts if f"{each},".startswith(f"{self.part},")]
        return min(found, key=len, default=None)


def usual_columns(scores: Mapping[str, Iterable[str]]) -> list[Column]:
    """From each slice's scores: control on the task's turns and on the grid, and overlap."""
    found = [
        Column.of(part.partition(",")[0], name)
        for part, names in scores.items()
        for name in names
        if name in _USUAL or (meaning(name).is_control and "_macro_" not in name)
    ]
    return [each for each in dict.fromkeys(found) if each.part == "task" or "_acc" in each.score]
