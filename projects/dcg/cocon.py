"""Whether CoCon's block learns to use its content: python projects/dcg/cocon.py --help

The block is given each reply as the content from which to predict that very reply. If it uses the
content, its loss on new replies falls below its loss with no content.
"""

import argparse
from random import Random

import torch
from parlai.core.params import ParlaiParser
from parlai.core.teachers import create_task_agent_from_taskname
from torch import Tensor
from tqdm import trange

from cdg_parlai.engine.decoding.constraints import Blocklist, Constraints
from cdg_parlai.engine.decoding.loop import generate
from cdg_parlai.engine.decoding.selection import BeamSearch
from cdg_parlai.methods.baselines.cocon import Cocon, CoconMethod
from cdg_parlai.methods.catalogue import load_model
from cdg_parlai.methods.generator import Turn

BATCH, HELD_OUT, HISTORY_TOKENS, REPLY_TOKENS = 8, 64, 10, 20
EMOTIONS = ("anger", "disgust", "fear", "happiness", "sadness", "surprise")


def loss(model: Cocon, turns: list[Turn], has_content: bool, is_masked: bool) -> Tensor:
    contents = [turn.reply[:-1] if has_content else () for turn in turns]
    scores = model.score(turns, [contents], [is_masked])
    return -torch.cat([own.log_probs for (own,) in scores]).mean()


def read_turns(model: Cocon, count: int) -> list[Turn]:
    opt = ParlaiParser().parse_kwargs(task="cdg_parlai:dailydialog_cg", loglevel="error")
    examples, words = create_task_agent_from_taskname(opt)[0].examples, model.vocabulary
    return [
        Turn(
            words.transcript(each.history[-1:])[-HISTORY_TOKENS:],
            words.whole_turn(each.response)[:REPLY_TOKENS],
        )
        for each in Random(0).sample(list(examples), count)
    ]


@torch.no_grad()
def start_as_a_copy(model: Cocon) -> None:
    """The block then adds what it attends to, where it would have to learn that."""
    attention, copy = model.block.attention, torch.eye(model.backbone.width)
    attention.in_proj_weight[-len(copy) :] = copy
    attention.out_proj.weight.copy_(copy)


@torch.no_grad()
def show_replies(model: Cocon, turn: Turn) -> None:
    contents = [model.words.tokens({"emotion": each}) for each in EMOTIONS]
    constraints = Constraints(Blocklist(model.vocabulary, [], model.backbone.device), 1, 3)
    stepper = model.start([turn] * len(contents), contents, REPLY_TOKENS)
    replies = generate(stepper, BeamSearch(), constraints, REPLY_TOKENS)
    for emotion, (reply, *_) in zip(EMOTIONS, replies, strict=True):
        print(f"{emotion}:{model.vocabulary.decode(reply.tokens)}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--examples", type=int, default=4000)
    parser.add_argument("--steps", type=int, default=500)
    parser.add_argument(
        "--helped",
        action="store_true",
        help="Drop the paper's mask, which hides the next token, and start the block as a copy.",
    )
    options = parser.parse_args()
    model = load_model(CoconMethod(no_cuda=True).resolved(is_training=True))
    assert isinstance(model, Cocon)
    if options.helped:
        start_as_a_copy(model)
    turns, is_masked = read_turns(model, HELD_OUT + options.examples), not options.helped
    new, known = turns[:HELD_OUT], turns[HELD_OUT:]
    optimizer = torch.optim.AdamW(model.block.parameters(), 1e-3)
    for step in trange(options.steps):
        batch = [known[(step * BATCH + at) % len(known)] for at in range(BATCH)]
        optimizer.zero_grad()
        loss(model, batch, True, is_masked).backward()
        torch.nn.utils.clip_grad_norm_(model.block.parameters(), 1)
        optimizer.step()
    with torch.no_grad():
        print(f"Training replies: {loss(model, known[:HELD_OUT], True, is_masked):.2f}")
        print(f"New replies: {loss(model, new, True, is_masked):.2f}")
        print(f"New replies, with no content: {loss(model, new, False, False):.2f}")
    for turn in new[:3]:
        show_replies(model, turn)


if __name__ == "__main__":
    main()
