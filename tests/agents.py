"""Shortcuts to what an agent holds."""

from pathlib import Path

from parlai.core.message import Message

from cdg_parlai import Model

HELP = str(Path(__file__).parents[1] / "examples" / "help")


def as_model(agent):
    """The Python API over an agent that is loaded already."""
    return Model(getattr(agent, "replier", agent.model), agent.NAME)


def read(agent, text, **fields):
    """The turn as the model gets it."""
    return agent.read([agent.clone().observe(Message(text=text, episode_done=True, **fields))])[1][
        0
    ]
