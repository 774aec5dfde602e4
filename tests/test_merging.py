"""Replies that share their steps, against the same replies written one by one."""

import random
from dataclasses import replace
from functools import partial

import pytest
import torch

from cdg_parlai.core.exchange import Request
from cdg_parlai.engine.merging import together
from cdg_parlai.engine.scheduler import Scheduler
from cdg_parlai.replying.load import load_replier
from cdg_parlai.tasks import sample
from tests import tiny

SETTINGS = [
    {},
    {"guidance": 0.0},
    {"inference": "beam", "beam_size": 3},
    {"inference": "nucleus", "temperature": 1.3, "guidance_contrast": "other-values"},
    {"candidates": 3, "guidance": 0.0},
]


@pytest.mark.parametrize("flags", [{"dtype": "fp32"}, {"quantize": "int8"}], ids=str)
def test_replies_that_join_at_any_step_are_those_written_alone(train, backbones, flags):
    replier = load_replier(train(backbone=backbones["llama"]), no_cuda=True, **flags)
    jobs = [
        (
            [replace(Request.of(each.history, tiny.GLAD), seed=at)],
            replier.settings.changed(**SETTINGS[at % len(SETTINGS)]),
        )
        for at, each in enumerate(sample.load()["valid"][::3][:15])
    ]
    expected = [replier.reply(*job)[0].text for job in jobs]
    backbone, found, sizes = replier.model.backbone, {}, []
    merged = backbone._merged_steps
    backbone._merged_steps = lambda steps: sizes.append(len(steps)) or merged(steps)

    def work(at):
        found[at] = replier.reply(*jobs[at])[0].text

    tasks, draw = Scheduler(), random.Random(0)
    for at in range(len(jobs)):
        tasks.start(partial(work, at))
        for _ in range(draw.randint(0, 8)):
            tasks and tasks.advance()
    while tasks:
        tasks.advance()
    assert [found[at] for at in range(len(jobs))] == expected
    assert max(sizes) >= 5
    assert torch.is_grad_enabled()


def test_a_failed_call_reaches_its_own_tasks_and_no_other():
    def inverses(numbers):
        return [1 / number for number in numbers]

    found, tasks = [], Scheduler()

    def work(function, number):
        try:
            found.append(together(function, number, 0))
        except ZeroDivisionError:
            found.append("failed")

    for job in ((inverses, 0), (list, 5), (inverses, 2)):
        tasks.start(partial(work, *job))
    while tasks:
        tasks.advance()
    assert found == ["failed", "failed", 5]
