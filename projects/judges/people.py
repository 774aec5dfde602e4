"""What the judges make of people's own replies: python projects/judges/people.py [valid|test]

A system's score means most as a share of these. The replies are those of DailyDialog-CG's `clean`
split and ConvAI2-CG, which these judges were not trained on.
"""

import sys
from collections import defaultdict
from collections.abc import Sequence
from statistics import fmean, stdev

from parlai.core.opt import Opt
from parlai.core.params import ParlaiParser

from cdg_parlai.evaluation.control import add_judge_flags
from cdg_parlai.evaluation.judged import Accuracy, OutsideAccuracy
from cdg_parlai.evaluation.persona import Entailment
from cdg_parlai.evaluation.replies import Question, Reply
from cdg_parlai.tasks import convai2, dailydialog
from cdg_parlai.tasks.examples import Example, shuffled

_PERSONA_TURNS = 300
_CONSTANT = "i am a teacher. what do you do?"


def as_reply(asked: Example, text: str) -> Reply:
    return Reply(Question(asked.history, tuple(asked.attributes.items())), text)


def accuracies(opt: Opt, examples: Sequence[Example]) -> None:
    hits: dict[tuple[str, str], list[float]] = defaultdict(list)
    for measure in (Accuracy(opt), OutsideAccuracy(opt)):
        for scores in measure([as_reply(each, each.response) for each in examples]):
            for name, score in scores.items():
                hits[name, score.group] += [score.value] * bool(score.group)
    for (name, value), own in sorted(hits.items()):
        if own:
            print(f"{name}, {value}: {fmean(own):.0%} of {len(own)}")


def entailments(opt: Opt, examples: Sequence[Example]) -> None:
    texts, measure = [each.response for each in examples], Entailment(opt)
    systems = {
        "own": texts,
        "another's": texts[1:] + texts[:1],
        "constant": [_CONSTANT] * len(texts),
    }
    for name, said in systems.items():
        values = [each["persona_nli"].value for each in measure([*map(as_reply, examples, said)])]
        margin = 1.96 * stdev(values) / len(values) ** 0.5
        print(f"persona_nli, {name}: {fmean(values):.2f} ± {margin:.2f}")


def main(fold: str = "test") -> None:
    add_judge_flags(parser := ParlaiParser())
    opt = parser.parse_args([])
    accuracies(opt, dailydialog.load(opt["datapath"], "clean", "")[fold])
    entailments(opt, shuffled(convai2.load(opt["datapath"])[fold])[:_PERSONA_TURNS])


if __name__ == "__main__":
    main(*sys.argv[1:])
