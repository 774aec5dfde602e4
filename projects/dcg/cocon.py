"""What a CoCon model does with its content: python projects/dcg/cocon.py MODEL

First each reply is its own content, as in training. Then three kinds of content ask for an emotion
after validation turns, and the zoo's two judges say how often the reply has it.
"""

import sys
from collections.abc import Callable, Sequence
from random import Random

import torch
from parlai.core.params import ParlaiParser
from scipy.stats import binomtest

from cdg_parlai.engine.checkpoint import Checkpoint
from cdg_parlai.engine.decoding.constraints import Blocklist, Constraints
from cdg_parlai.engine.decoding.loop import generate
from cdg_parlai.engine.decoding.selection import BeamSearch
from cdg_parlai.evaluation.control import add_judge_flags
from cdg_parlai.evaluation.judged import Accuracy, OutsideAccuracy
from cdg_parlai.evaluation.replies import Question, Reply
from cdg_parlai.methods.baselines.cocon import Cocon, CoconMethod
from cdg_parlai.methods.catalogue import load_model, open_model
from cdg_parlai.methods.generator import Turn
from cdg_parlai.tasks import dailydialog
from cdg_parlai.tasks.examples import Example, shuffled

SCORED, CONTEXTS, REPLY_TOKENS = 64, 20, 24
FEELINGS = {"anger": "angry", "disgust": "disgusted", "fear": "afraid"}
FEELINGS |= {"happiness": "happy", "sadness": "sad", "surprise": "surprised"}


def as_turn(model: Cocon, history_tokens: int, example: Example) -> Turn:
    words = model.vocabulary
    history, reply = words.transcript(example.history), words.whole_turn(example.response)
    return Turn(history[-history_tokens:], reply[:REPLY_TOKENS])


def show_losses(model: Cocon, title: str, turns: Sequence[Turn]) -> None:
    contents = [[turn.reply[:end] for turn in turns] for end in (-1, 0)]
    own, none = (
        -torch.cat([each.log_probs for each in scores]).mean()
        for scores in zip(*model.score(turns, contents, hide_next=(True, False)), strict=True)
    )
    print(f"{title}: a loss of {own:.2f} with themselves as content, and {none:.2f} with none")


def steered(
    model: Cocon, history_tokens: int, contexts: Sequence[Example], content: Callable[[str], str]
) -> list[Reply]:
    words = model.vocabulary
    asked = [(each, emotion) for each in contexts for emotion in FEELINGS]
    turns = [Turn(as_turn(model, history_tokens, each).history) for each, _ in asked]
    contents = [model.words.words(content(emotion)) for _, emotion in asked]
    constraints = Constraints(Blocklist(words, [], model.backbone.device), 1, 3)
    stepper = model.start(turns, contents, REPLY_TOKENS)
    written = generate(stepper, BeamSearch(), constraints, REPLY_TOKENS)
    return [
        Reply(Question(each.history, (("emotion", emotion),)), words.decode(best.tokens).strip())
        for (each, emotion), (best, *_) in zip(asked, written, strict=True)
    ]


def show_control(judges: Sequence[Accuracy], title: str, replies: Sequence[Reply]) -> None:
    print(title, *(each.text for each in replies[: 2 * len(FEELINGS)]), sep="\n  ")
    for judge in judges:
        name = judge.names(replies[0].question)[0]
        found = binomtest(round(sum(each[name].value for each in judge(replies))), len(replies))
        low, high = found.proportion_ci()
        print(f"  {name}: {found.statistic:.0%} ({low:.0%} to {high:.0%})")


@torch.no_grad()
def main(file: str) -> None:
    add_judge_flags(parser := ParlaiParser())
    opt, data = parser.parse_args([]), Checkpoint.peek(file).data
    folds = dailydialog.load(opt["datapath"], data["cdg_split"], data["cdg_holdout"])
    training, new = shuffled(folds["train"]), shuffled(folds["valid"])
    settings, checkpoint = open_model(file)
    model = load_model(settings, checkpoint, file)
    assert isinstance(model, Cocon)
    assert isinstance(settings, CoconMethod)
    trained_on = training[: round(len(training) * data["cdg_train_share"])]
    for title, examples in (("Training replies", trained_on), ("New replies", new)):
        turns = [as_turn(model, settings.text_truncate, each) for each in examples[:SCORED]]
        show_losses(model, title, turns)
    if data["cdg_train_share"] < 1:  # such a model only shows that the block can overfit
        return
    random, judges = Random(0), [Accuracy(opt), OutsideAccuracy(opt)]
    contents: dict[str, Callable[[str], str]] = {
        "The emotion's name": str,
        "A sentence that states it": lambda emotion: f"I am so {FEELINGS[emotion]} about that.",
        "A training reply that has it": lambda emotion: random.choice(
            [each.response for each in training if each.attributes["emotion"] == emotion]
        ),
    }
    for title, content in contents.items():
        show_control(judges, title, steered(model, settings.text_truncate, new[:CONTEXTS], content))


if __name__ == "__main__":
    main(*sys.argv[1:])
