"""What was read from a user's file, in a few lines."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import islice, product

from cdg_parlai.core.attributes import Schema
from cdg_parlai.tasks.examples import Folds

_LISTED = 40


def summarise(filename: str, rows: int, folds: Folds) -> str:
    examples = [example for fold in folds.values() for example in fold]
    sizes = ", ".join(f"{len(own):,} {fold}" for fold, own in folds.items())
    lines = [f"{filename}: {rows:,} rows, which give {sizes} examples"]
    if verdicts := Counter(each.answerable for each in examples if each.answerable is not None):
        passages = len({each.knowledge for each in examples} - {None})
        lines.append(
            f"{verdicts[True]:,} are answerable and {verdicts[False]:,} are not, "
            f"on {passages:,} passages"
        )
    schema = Schema({}).extended(each.attributes for each in examples)
    for name, values in schema.values.items():
        lines.append(f"{name}: {_listing(values, len(values)) if values else 'free text'}")
    if discrete := {name: values for name, values in schema.values.items() if values}:
        found = [[str(each.attributes.get(name, "")) for name in discrete] for each in examples]
        lines += _combinations(Counter(map(tuple, found)), list(discrete.values()))
    return "\n    ".join(lines)


def _combinations(counts: Counter[tuple[str, ...]], values: Sequence[list[str]]) -> Iterator[str]:
    for combination, count in counts.most_common(_LISTED):
        yield f"{count:7,}  {' + '.join(value or '(none)' for value in combination)}"
    if len(counts) > _LISTED:
        yield f"and {len(counts) - _LISTED:,} rarer combinations"
    if absent := math.prod(map(len, values)) - sum(map(all, counts)):
        names = (" + ".join(each) for each in product(*values) if each not in counts)
        yield f"never occurs: {_listing(list(islice(names, _LISTED)), absent)}"


def _listing(names: Sequence[str], total: int) -> str:
    return ", ".join(names[:_LISTED]) + (
        f" and {total - _LISTED:,} more" if total > _LISTED else ""
    )
