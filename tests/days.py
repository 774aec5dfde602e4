"""A made-up corpus in DailyDialog's format."""

import json
from itertools import product

EMOTIONS = ("anger", "disgust", "fear", "happiness", "sadness", "surprise")
ACTS = ("commissive", "directive", "inform", "question")


def dialogue(day, emotion, act):
    """A third turn follows the second, and so holds it as history."""
    turns = [
        (f"How was {day}?", "no_emotion", "question"),
        (f"On {day} I met {emotion}.", emotion, act),
        (f"Well, {day} is over.", "happiness", "inform"),
    ]
    return {"dialogue": [dict(zip(("text", "emotion", "act"), t, strict=True)) for t in turns]}


def write(folder):
    folder.mkdir()
    for fold in ("train", "valid", "test"):
        combinations = enumerate(product(EMOTIONS, ACTS))
        lines = (json.dumps(dialogue(f"{fold} day {n}", *each)) for n, each in combinations)
        (folder / f"{fold}.json").write_text("\n".join(lines))
