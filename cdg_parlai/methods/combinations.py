"""Drawing the pseudo combinations that the disentanglement loss sets against the gold one."""

from collections.abc import Iterable
from random import Random

from cdg_parlai.core.attributes import Attributes, Value

_TRIES_PER_DRAW = 50


class PseudoCombinations:
    """Draws from the values of the training data.

    allow_unseen: whether a draw may be a combination that training never shows.
    change_one: whether a draw differs from the gold one in exactly one attribute.
    """

    def __init__(self, seen: Iterable[Attributes], allow_unseen: bool, change_one: bool) -> None:
        self._allow_unseen, self._change_one = allow_unseen, change_one
        self._holders: dict[tuple[str, Value], set[int]] = {}
        for index, combination in enumerate(seen):
            for item in combination.items():
                self._holders.setdefault(item, set()).add(index)
        self._values: dict[str, list[Value]] = {}
        for name, value in self._holders:
            self._values.setdefault(name, []).append(value)

    def draw(self, gold: Attributes, count: int, random: Random) -> list[Attributes]:
        """Up to `count` different combinations of `gold`'s attributes, never `gold` itself."""
        names = [name for name in gold if len(self._values.get(name, ())) > 1]
        drawn: list[Attributes] = []
        for _ in range(count * _TRIES_PER_DRAW if names else 0):
            changed = [random.choice(names)] if self._change_one else names
            pseudo = gold | {name: random.choice(self._values[name]) for name in changed}
            if self._is_new(pseudo, [gold, *drawn]) and self._is_allowed(pseudo):
                drawn.append(pseudo)
            if len(drawn) == count:
                break
        return drawn

    def _is_allowed(self, combination: Attributes) -> bool:
        return self._allow_unseen or bool(
            set.intersection(*(self._holders.get(item, set()) for item in combination.items()))
        )

    @staticmethod
    def _is_new(combination: Attributes, others: list[Attributes]) -> bool:
        return all(_meaning(combination) != _meaning(other) for other in others)


def _meaning(combination: Attributes) -> list[object]:
    """A persona is the same in any sentence order."""
    return [value if isinstance(value, str) else set(value) for value in combination.values()]


def drop_attributes(attributes: Attributes, rate: float, random: Random) -> Attributes:
    """Leave each attribute out at `rate`, which teaches a model to reply without it."""
    return {name: value for name, value in attributes.items() if random.random() >= rate}
