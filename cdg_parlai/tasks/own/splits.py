"""Dividing a user's examples into folds."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import pairwise

from cdg_parlai.core.attributes import Schema, parse_attributes
from cdg_parlai.core.errors import CdgError
from cdg_parlai.tasks.examples import Example, Folds, hold_out

_SHARE = 0.1  # for validation, and as much for the test


def split(examples: Sequence[Example], given: Folds, holdout: str, seed: int) -> Folds:
    """Draw whole conversations for the folds that `given` and `holdout` do not supply."""
    rest = [replace(each, conversation=f"{seed}/{each.conversation}") for each in examples]
    folds = dict(given)
    if holdout:
        rest, folds["test"] = _hold_out_combinations(rest, holdout)
    size = len(rest)
    for fold in ("test", "valid"):
        if fold not in folds:
            rest, held = hold_out(rest, _SHARE * size / max(1, len(rest)))
            # A model cannot be asked for a value that training never showed.
            known = _values(rest)
            needed = {each.conversation for each in held if not _values([each]) <= known}
            rest += [each for each in held if each.conversation in needed]
            folds[fold] = [each for each in held if each.conversation not in needed]
    if holdout:  # a later turn of the same conversation would show training the held-out reply
        tested = {(each.history[-1], each.response) for each in folds["test"]}
        rest = [each for each in rest if tested.isdisjoint(pairwise(each.history))]
    folds = {"train": rest, "valid": folds["valid"], "test": folds["test"]}
    known = _values(rest)
    for fold, own in folds.items():
        if unknown := _values(own) - known:
            name, value = min(unknown)
            raise CdgError(f'{name} "{value}" is in the {fold} rows, but in no training row')
    return folds


def _hold_out_combinations(
    examples: Sequence[Example], holdout: str
) -> tuple[list[Example], list[Example]]:
    schema = Schema({}).extended(each.attributes for each in examples)
    held: set[int] = set()
    for text in filter(str.strip, holdout.split(";")):
        try:
            wanted = schema.resolve({**parse_attributes(text)}).items()
        except CdgError as error:
            raise CdgError(f"--cdg-holdout: {error}") from error
        rows = {at for at, each in enumerate(examples) if wanted <= each.attributes.items()}
        if not rows:
            raise CdgError(f"--cdg-holdout: no row has {text.strip()}")
        held |= rows
    rest = [each for at, each in enumerate(examples) if at not in held]
    return rest, [examples[at] for at in sorted(held)]


def _values(examples: Iterable[Example]) -> set[tuple[str, str]]:
    items = (item for each in examples for item in each.attributes.items())
    return {(name, value if isinstance(value, str) else "") for name, value in items}
