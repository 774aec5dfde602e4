"""Writes DailyDialog's labels as a ratings file.

A reply is rated 1 for the value that its labellers gave it, and 0 for another. Each value has as
many of one rating as of the other, so a judge gains nothing by knowing which values are common.

    python projects/judges/dailydialog_ratings.py > ratings.jsonl
"""

import json
from collections.abc import Iterator, Sequence
from random import Random

from parlai.core.params import ParlaiParser

from cdg_parlai.tasks import dailydialog
from cdg_parlai.tasks.examples import Example, letters, shuffled

_MOST_FOR_A_VALUE = 50


def untrained_on(datapath: str) -> list[Example]:
    """Test replies of the `judge` split, on which MAE trains, that no judge's training holds."""
    splits = [dailydialog.load(datapath, name, "") for name in ("judge", "neutral")]
    known = {letters(each.response) for folds in splits for each in folds["train"]}
    return shuffled(each for each in splits[0]["test"] if letters(each.response) not in known)


def rated(examples: Sequence[Example], name: str) -> Iterator[dict[str, object]]:
    random = Random(0)
    for value in sorted({str(each.attributes[name]) for each in examples}):
        own = [each for each in examples if each.attributes[name] == value][:_MOST_FOR_A_VALUE]
        others = random.sample([e for e in examples if e.attributes[name] != value], len(own))
        for each in own + others:
            yield {
                "history": each.history,
                "response": each.response,
                "attributes": {name: value},
                "ratings": {name: int(each.attributes[name] == value)},
            }


def main() -> None:
    examples = untrained_on(ParlaiParser(description=__doc__).parse_args()["datapath"])
    for name in ("emotion", "act"):
        for row in rated(examples, name):
            print(json.dumps(row))


if __name__ == "__main__":
    main()
