"""How well a model of the plant shop's replies shows one tone and intent, on new messages.

support.py MODEL JUDGE valid|test TONE INTENT
"""

import sys
from collections import Counter
from pathlib import Path

from cdg_parlai.core.attributes import Attributes
from cdg_parlai.core.exchange import Request
from cdg_parlai.methods.catalogue import load_model, open_model
from cdg_parlai.methods.judge import Judge
from cdg_parlai.replying.load import load_replier


def main(model: str, judge_file: str, fold: str, tone: str, intent: str) -> None:
    asked: Attributes = {"tone": tone, "intent": intent}
    shown = Counter[str]()
    messages = (Path(__file__).with_suffix("") / f"{fold}.txt").read_text("utf-8").splitlines()
    replies = load_replier(model, dtype="fp32").reply([Request.of(m, asked) for m in messages])
    judge = load_model(*open_model(judge_file, dtype="fp32"), judge_file)
    assert isinstance(judge, Judge)
    verdicts = judge.assess([(each.text, asked) for each in replies])
    for message, reply, verdict in zip(messages, replies, verdicts, strict=True):
        shown.update(name for name in asked if verdict["predicted"][name] == asked[name])
        print(f"{message} => {reply.text} ({', '.join(verdict['predicted'].values())})")
    print(
        f"Of {len(messages)} replies, {shown['tone']} show the tone, {shown['intent']} the intent."
    )


if __name__ == "__main__":
    main(*sys.argv[1:])
