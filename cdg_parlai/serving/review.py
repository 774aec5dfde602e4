"""The log as the owner reads it: like questions together, and the commonest first."""

import json
from collections import Counter
from collections.abc import Iterator
from datetime import datetime, timezone
from itertools import islice
from typing import Any

from cdg_parlai.retrieval.library import Embed
from cdg_parlai.retrieval.likeness import Remembered, groups
from cdg_parlai.serving.turn_log import Turn, TurnLog

VIEWS = {
    "unanswered": "outcome = 'refused'",
    "disliked": "thumb < 0",
    "handed_off": "outcome IN ('person', 'topic')",
    "answered": "outcome IN ('answered', 'pinned')",
}
_NEWEST_TURNS, _WORDINGS, _GROUPS, _WORDINGS_SHOWN = 50_000, 2000, 100, 8
_ALIKE = 0.72  # a cosine


class Review:
    def __init__(self, log: TurnLog, embed: Embed) -> None:
        self._log = log
        self._vectors = {view: Remembered(embed) for view in VIEWS}

    def groups(self, view: str) -> list[dict[str, Any]]:
        counts: Counter[str] = Counter()
        newest: dict[str, Turn] = {}
        for turn in islice(self._log.turns(VIEWS[view]), _NEWEST_TURNS):
            counts[wording := turn.question.casefold().rstrip("?!. ") or turn.question] += 1
            newest.setdefault(wording, turn)
        wordings = [wording for wording, _ in counts.most_common(_WORDINGS)]
        found = [
            [wordings[at] for at in own] for own in groups(self._vectors[view](wordings), _ALIKE)
        ]
        found.sort(key=lambda own: -sum(counts[wording] for wording in own))
        return [
            {
                "count": sum(counts[wording] for wording in own),
                "turns": [_shown(newest[each], counts[each]) for each in own[:_WORDINGS_SHOWN]],
            }
            for own in found[:_GROUPS]
        ]


def table(log: TurnLog) -> Iterator[list[object]]:
    """Every turn, under a header."""
    names = Turn._fields[Turn._fields.index("route") : Turn._fields.index("evidence")]
    yield ["time", *names]
    for turn in log.turns():
        time = datetime.fromtimestamp(turn.time, timezone.utc).isoformat(timespec="seconds")
        yield [time, *(getattr(turn, name) for name in names)]


def _shown(turn: Turn, count: int) -> dict[str, Any]:
    return turn._asdict() | {"count": count, "evidence": json.loads(turn.evidence)}
