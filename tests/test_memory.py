"""A backbone that remembers its last prompt, against one that reads everything."""

import random

import pytest
import torch

from cdg_parlai.engine.backbones.causal import load_backbone
from cdg_parlai.engine.layout import Segment


@pytest.mark.parametrize("family", ["gpt2", "llama"])
@torch.no_grad()
def test_remembering_changes_no_logit(backbones, family):
    plain, remembering = (load_backbone(backbones[family], torch.float32)[0] for _ in range(2))
    remembering.remember_prompts()
    draw, trunk = random.Random(0), [1]

    def tokens(most):
        return plain.embed(draw.choices([1, 2], k=draw.randint(0, most)))  # few, so that they match

    for _ in range(40):
        trunk = trunk[: draw.randint(1, 150)] + draw.choices([1, 2], k=draw.randint(0, 70))
        root = Segment(plain.embed(trunk))
        histories = [root.then(tokens(3)) for _ in range(draw.randint(1, 3))]
        prompts = [[history.then(tokens(2)) for _ in range(2)] for history in histories]
        expected, found = plain.start(prompts), remembering.start(prompts)
        torch.testing.assert_close(found.logits, expected.logits, atol=1e-4, rtol=1e-4)
        rows = torch.tensor([[1, 0]] * len(prompts))
        for stepper in (expected, found):
            stepper.advance(torch.arange(len(prompts)), rows, rows + 5)
        torch.testing.assert_close(found.logits, expected.logits, atol=1e-4, rtol=1e-4)


def tokens_read(agent, text, **fields):
    sizes = []
    hook = agent.model.backbone.register_forward_pre_hook(lambda _, a: sizes.append(len(a[0])))
    agent.observe({"text": text, "episode_done": False, **fields})
    agent.act()
    hook.remove()
    return sizes[0]


def test_a_chat_reads_only_what_is_new_even_when_the_attributes_change(load):
    agent = load()
    first = tokens_read(agent, "We are moving. " * 15, attributes={"act": "question"})
    assert tokens_read(agent, "Yes.", attributes={"act": "inform"}) < first / 2


def test_a_passage_is_read_once_until_other_weights_are_loaded(load, fallback_file):
    agent, turn = load(fallback_file), {"knowledge": "Ada sails. " * 12, "episode_done": True}
    first = tokens_read(agent, "Who?", **turn)
    assert tokens_read(agent, "Why?", **turn) < first / 2
    agent.load(fallback_file)
    assert tokens_read(agent, "Who?", **turn) == first
