"""The turns that every system in a report answers, and the slices that they are scored in."""

import hashlib
import math
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from itertools import islice, product

from parlai.core.opt import Opt

from cdg_parlai.compat.model_task import TRAINING_ONLY, task_of
from cdg_parlai.compat.survey import Survey, whole_turns
from cdg_parlai.core.attributes import Attributes, Schema
from cdg_parlai.core.errors import CdgError
from cdg_parlai.evaluation.replies import Question

MAX_COMBINATIONS = 500


@dataclass(frozen=True)
class Exam:
    """`task` holds the task's own turns; `grid` some of their contexts under every combination."""

    settings: dict[str, object]
    task: list[Question]
    grid: list[Question]
    seen: set[frozenset[object]]  # the combinations of the training fold

    @classmethod
    def read(cls, opt: Opt) -> "Exam":
        limit = opt["num_examples"] if opt["num_examples"] > 0 else None
        turns = islice(whole_turns(opt), limit)
        task = [Question.of(turn, turn.get("eval_labels") or turn.get("labels")) for turn in turns]
        has_attributes = any(question.combination for question in task)
        trained = Survey.of(opt, {}).combinations if has_attributes else []
        schema = Schema({}).extended([*trained, *(question.attributes for question in task)])
        settings = {k: v for k, v in task_of(opt).items() if v and k not in TRAINING_ONLY}
        if settings.get("cdg_split") != "holdout":
            settings.pop("cdg_holdout", None)
        return cls(
            settings | {"datatype": opt["datatype"]},
            task,
            _grid(task, schema, opt["grid_contexts"]),
            set(map(_identity, trained)),
        )

    @property
    def questions(self) -> list[Question]:
        return self.task + self.grid

    @cached_property
    def signature(self) -> str:
        content = repr(self.questions) + (repr(self.expected) if self.expected else "")
        digest = hashlib.sha256(content.encode(errors="replace")).hexdigest()[:12]
        named = [f"{key.removeprefix('cdg_')}:{value}" for key, value in self.settings.items()]
        return "|".join([*named, f"data:{digest}"])

    @property
    def expected(self) -> list[tuple[str, ...]]:
        """The facts and files of those questions that name any."""
        return [own for each in self.task if (own := each.expected_fact + each.expected_file)]

    def is_seen(self, attributes: Attributes) -> bool:
        return _identity(attributes) in self.seen

    @cached_property
    def slices(self) -> dict[str, list[int]]:
        """Indices into `questions`."""
        numbered = list(enumerate(self.questions))
        return self._slices("task", numbered[: len(self.task)]) | self._slices(
            "grid", numbered[len(self.task) :]
        )

    def _slices(self, name: str, numbered: Iterable[tuple[int, Question]]) -> dict[str, list[int]]:
        whole: list[int] = []
        parts: dict[str, list[int]] = {}
        for index, question in numbered:
            whole.append(index)
            parts.setdefault(f"{name}, {self._kind(question)}".rstrip(", "), []).append(index)
        return parts if len(parts) < 2 else dict(sorted((parts | {name: whole}).items()))

    def _kind(self, question: Question) -> str:
        if question.answerable is not None:
            return "answerable" if question.answerable else "unanswerable"
        if question.combination:
            return "seen" if self.is_seen(question.attributes) else "unseen"
        return ""


def _identity(attributes: Attributes) -> frozenset[object]:
    items = attributes.items()
    return frozenset((n, v.lower() if isinstance(v, str) else frozenset(v)) for n, v in items)


def _grid(task: list[Question], schema: Schema, count: int) -> list[Question]:
    values = {name: each for name, each in schema.values.items() if each}
    if not count or not values or len(values) < len(schema.values):  # free text has no grid
        return []
    if (size := math.prod(map(len, values.values()))) > MAX_COMBINATIONS:
        raise CdgError(
            f"the grid would have {size} combinations, and the limit is {MAX_COMBINATIONS}; "
            "pass --grid-contexts 0"
        )
    return [
        Question(history, tuple(zip(values, combination, strict=True)))
        for history in list(dict.fromkeys(question.history for question in task))[:count]
        for combination in product(*values.values())
    ]
