"""A persona model's answers to model-written questions: persona_questions.py MODEL valid|test

Whether an answer is true is left to a reader. It recites if it shares five words in a row with a
sentence of the persona, or holds a shorter one whole.
"""

import json
import sys
from pathlib import Path

from cdg_parlai.core.reciting import recites
from cdg_parlai.serving.api import load


def main(model: str, fold: str) -> None:
    bot, recited = load(model, loglevel="error"), []
    lines = (Path(__file__).with_suffix("") / f"{fold}.jsonl").read_bytes().splitlines()
    for row in map(json.loads, lines):
        print(*row["persona"])
        for question in (*row["questions"], row["leading"]):
            reply = bot.reply(question, {"persona": row["persona"]}).text
            recited.append(any(recites(reply, each) for each in row["persona"]))
            print(f"    {question} => {reply}")
    print(f"{sum(recited)} of {len(recited)} answers recite.")


if __name__ == "__main__":
    main(*sys.argv[1:])
