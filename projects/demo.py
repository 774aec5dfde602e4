"""Trains DCG on the bundled sample and steers it; then asks the zoo's fallback model twice."""

from itertools import product
from pathlib import Path

from parlai.core.agents import create_agent_from_model_file
from parlai.core.message import Message
from parlai.scripts.train_model import TrainModel
from parlai.utils import logging

MODEL = str(Path("models", "demo", "model"))
CONTEXT = "I moved our camping trip to next weekend."
PASSAGE = (
    "Harbour Lights is a 2019 drama directed by Maren Okafor. Tilda Voss plays a lighthouse "
    "keeper who rescues a stranded sailor."
)
QUESTIONS = ("Who directed Harbour Lights?", "Does Batman defeat the Joker?")


def show_control() -> None:
    TrainModel.main(init_opt="cdg_parlai/dcg/demo", model_file=MODEL)
    logging.set_log_level("ERROR")
    agent = create_agent_from_model_file(MODEL)
    values = agent.schema.values
    grid = [dict(zip(values, each, strict=True)) for each in product(*values.values())]
    replies = agent.batch_respond([Message(text=CONTEXT, attributes=each) for each in grid])
    print(f"> {CONTEXT}\n")
    for attributes, reply in zip(grid, replies, strict=True):
        print(f"{' + '.join(attributes.values()):>22}: {reply}")


def show_fallback() -> None:
    agent = create_agent_from_model_file("zoo:cdg_parlai/fallback/model")
    print(f"\nPassage: {PASSAGE}")
    for question in QUESTIONS:
        agent.observe(Message(text=question, knowledge=PASSAGE, episode_done=True))
        reply = agent.act()
        print(f"\n> {question}\n{reply['text']} (answerable: {reply['answerable_prob']:.2f})")


if __name__ == "__main__":
    show_control()
    show_fallback()
