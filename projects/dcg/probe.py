"""Asks a DailyDialog model two things that need no judge, on validation data.

Recognition: under which combination is a gold reply likeliest? Chance is 16.7 for
emotion and 25 for act. Steering: what does it reply to one context under each combination?

    python projects/dcg/probe.py -mf MODEL --cdg-split clean
"""

from collections import defaultdict
from dataclasses import replace
from itertools import product
from statistics import mean
from typing import Any

import torch
from parlai.core.agents import create_agent
from parlai.core.message import Message
from parlai.core.params import ParlaiParser
from parlai.core.teachers import create_task_agent_from_taskname
from tqdm import tqdm


def evenly(messages: list[Message], per_combination: int) -> list[Message]:
    """The first few examples of each combination, so that happiness does not drown the rest."""
    groups = defaultdict(list)
    for message in messages:
        groups[str(message["attributes"])].append(message)
    return [message for group in groups.values() for message in group[:per_combination]]


@torch.no_grad()
def recognition(agent: Any, messages: list[Message], grid: list[dict[str, str]]) -> None:
    hits: dict[str, dict[str, list[bool]]] = defaultdict(lambda: defaultdict(list))
    for message in tqdm(messages, desc="recognising", disable=None):
        turn = agent.make_turn(agent.clone().observe(message))
        likelihoods = agent.model.likelihoods(replace(turn, attributes=grid[0], pseudo=grid[1:]))
        for name, gold in turn.attributes.items():
            totals: dict[str, float] = defaultdict(float)
            for combination, probability in zip(grid, likelihoods.softmax(0), strict=True):
                totals[combination[name]] += probability.item()
            hits[name][gold].append(max(totals, key=totals.__getitem__) == gold)
    for name, by_value in hits.items():
        accuracy = 100 * mean(mean(each) for each in by_value.values())
        print(f"{name} recognised: {accuracy:.1f} (macro, {len(messages)} replies)")


def steering(agent: Any, contexts: list[str], grid: list[dict[str, str]]) -> None:
    replies: list[tuple[dict[str, str], str]] = []
    for context in contexts:
        texts = agent.batch_respond([Message(text=context, attributes=each) for each in grid])
        replies += zip(grid, texts, strict=True)
        print("\n" + context)
        for combination, text in zip(grid, texts, strict=True):
            print(f"    {'+'.join(combination.values()):22}{text}")
    print(f"\ndifferent replies: {len({text for _, text in replies}) / len(replies):.0%}")
    for act in agent.schema.values["act"]:
        share = mean("?" in text for combination, text in replies if combination["act"] == act)
        print(f"question mark under act={act}: {share:.0%}")


def main() -> None:
    parser = ParlaiParser(add_model_args=True, description=__doc__)
    parser.add_argument("--per-combination", type=int, default=10)
    parser.add_argument("--contexts", type=int, default=10)
    parser.set_defaults(task="cdg_parlai:dailydialog_cg", datatype="valid")
    opt = parser.parse_args()
    agent = create_agent(opt, requireModelExists=True)
    messages = list(create_task_agent_from_taskname(opt)[0])
    values = agent.schema.values
    grid = [dict(zip(values, each, strict=True)) for each in product(*values.values())]
    if opt["per_combination"]:
        recognition(agent, evenly(messages, opt["per_combination"]), grid)
    if opt["contexts"]:
        contexts = list(dict.fromkeys(message["text"] for message in messages))  # it has copies
        steering(agent, contexts[: opt["contexts"]], grid)


if __name__ == "__main__":
    main()
