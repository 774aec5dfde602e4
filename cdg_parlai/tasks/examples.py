"""An example, and the seeded ways to order and divide examples."""

import hashlib
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cache
from itertools import accumulate
from random import Random
from typing import TypeVar

from cdg_parlai.core.attributes import Attributes

Item = TypeVar("Item")


@dataclass(frozen=True)
class Example:
    history: tuple[str, ...]
    response: str
    attributes: Attributes = field(default_factory=dict)
    conversation: str = ""  # examples that share it stay on one side of a split by conversation
    knowledge: str | None = None
    answerable: bool | None = None
    expected_fact: tuple[str, ...] = ()  # a right answer holds one of these
    expected_file: tuple[str, ...] = ()  # and comes from one of these

    @property
    def combination(self) -> tuple[object, ...]:
        return tuple(self.attributes.values())


Folds = dict[str, list[Example]]  # "train", "valid" and "test"


def letters(text: str) -> str:
    """`text` without case, spacing or punctuation, in which copies of a corpus differ."""
    return re.sub(r"\W+", "", text).lower()


def hash_order(items: Iterable[Item], key: Callable[[Item], str]) -> list[Item]:
    """A shuffle that depends only on the keys, not on the machine or the order of a file."""
    return sorted(items, key=lambda item: hashlib.sha256(key(item).encode()).digest())


def shuffled(examples: Iterable[Example]) -> list[Example]:
    cached = cache(letters)  # a turn stands in many histories
    return hash_order(examples, lambda each: "".join(map(cached, (*each.history, each.response))))


def hold_out(examples: Sequence[Example], share: float) -> tuple[list[Example], list[Example]]:
    """Split off whole conversations until they hold `share` of the examples: (rest, held)."""
    sizes = Counter(example.conversation for example in examples)
    held, count = set(), 0
    for conversation in hash_order(sizes, str):
        if count >= share * len(examples):
            break
        held.add(conversation)
        count += sizes[conversation]
    return (
        [example for example in examples if example.conversation not in held],
        [example for example in examples if example.conversation in held],
    )


def split_by_conversation(examples: Sequence[Example]) -> Folds:
    """80, 10 and 10 percent."""
    rest, test = hold_out(examples, 1 / 10)
    train, valid = hold_out(rest, 1 / 9)
    return {"train": train, "valid": valid, "test": test}


def epoch_order(examples: Sequence[Example], balance: float, random: Random) -> list[int]:
    """One epoch's indices. A combination's share grows as its count ** (1 - balance).

    At 0 every example comes once. Above it, each still comes as evenly as its weight allows.
    """
    counts = Counter(example.combination for example in examples)
    indices = random.sample(range(len(examples)), len(examples))
    totals = list(accumulate(counts[examples[i].combination] ** -balance for i in indices))
    order: list[int] = []
    for index, total in zip(indices, totals, strict=True):
        order += [index] * (round(total / totals[-1] * len(examples)) - len(order))
    random.shuffle(order)
    return order


def order_in_groups(keys: Sequence[Hashable], random: Random) -> list[int]:
    """One epoch's indices, with those of equal keys side by side."""
    groups = defaultdict(list)
    for index, key in enumerate(keys):
        groups[key].append(index)
    return [index for group in random.sample([*groups.values()], len(groups)) for index in group]


def order_by_passage(examples: Sequence[Example], batch_size: int, random: Random) -> list[int]:
    """One epoch's indices, such that a batch reads one passage. The leftovers come last."""
    by_passage = defaultdict(list)
    for index in random.sample(range(len(examples)), len(examples)):
        by_passage[examples[index].knowledge].append(index)
    batches = [
        indices[start : start + batch_size]
        for indices in by_passage.values()
        for start in range(0, len(indices), batch_size)
    ]
    random.shuffle(batches)
    batches.sort(key=lambda batch: len(batch) < batch_size)
    return [index for batch in batches for index in batch]
