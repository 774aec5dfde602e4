"""Contestants that any version of the package can run. `source` is the folder that holds it."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from parlai.core.agents import create_agent, create_agent_from_model_file
from parlai.core.worlds import create_task
from parlai.scripts.train_model import setup_args

import cdg_parlai

Work = Callable[[Any], dict[str, float]]


def training(source: str, flags: dict[str, Any]) -> Work:
    assert Path(cdg_parlai.__file__).is_relative_to(source)
    opt = setup_args().parse_kwargs(**flags, loglevel="error")
    world = create_task(opt, create_agent(opt))

    def parley(count: int) -> dict[str, float]:
        for _ in range(count):
            world.parley()
        return {"Examples": count * opt["batchsize"]}

    return parley


def replying(source: str, flags: dict[str, Any]) -> Work:
    """A relative "model_file" is in `source`."""
    assert Path(cdg_parlai.__file__).is_relative_to(source)
    model = Path(source, flags.pop("model_file"))
    agent = create_agent_from_model_file(str(model), flags | {"loglevel": "error"})
    return lambda batches: {
        "Characters": sum(len(text) for each in batches for text in agent.batch_respond(each))
    }
