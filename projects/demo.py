"""Trains DCG on the bundled sample, then answers one context under every combination."""

from itertools import product
from pathlib import Path

from parlai.core.agents import create_agent_from_model_file
from parlai.core.message import Message
from parlai.scripts.train_model import TrainModel
from parlai.utils import logging

MODEL = str(Path("models", "demo", "model"))
CONTEXT = "I moved our camping trip to next weekend."


def main() -> None:
    TrainModel.main(init_opt="cdg_parlai/dcg/demo", model_file=MODEL)
    logging.set_log_level("ERROR")
    agent = create_agent_from_model_file(MODEL)
    values = agent.schema.values
    grid = [dict(zip(values, each, strict=True)) for each in product(*values.values())]
    replies = agent.batch_respond([Message(text=CONTEXT, attributes=each) for each in grid])
    print(f"> {CONTEXT}\n")
    for attributes, reply in zip(grid, replies, strict=True):
        print(f"{' + '.join(attributes.values()):>22}: {reply}")


if __name__ == "__main__":
    main()
