"""How well pins and hand-offs catch the turns that they should: pin_cases.py [valid|test]

The cases are model-written, and the thresholds were chosen on `valid`.
"""

import json
import sys
from collections import defaultdict
from pathlib import Path
from tempfile import TemporaryDirectory

from cdg_parlai.core.exchange import Request
from cdg_parlai.core.model_files import shipped
from cdg_parlai.replying.answer import Answerer
from cdg_parlai.replying.load import load_replier
from cdg_parlai.replying.pins import Pin, PinSheet


def main(fold: str = "test") -> None:
    lines = (Path(__file__).with_name("pins") / f"{fold}.jsonl").read_bytes().splitlines()
    caught: dict[str, list[bool]] = defaultdict(list)
    for business in map(json.loads, lines):
        with TemporaryDirectory() as folder:
            sheet = PinSheet(Path(folder, "pins.csv"))
            for pin in business["pins"]:
                sheet.put(Pin(pin["question"], pin["answer"]))
            for example in (each for topic in business["topics"] for each in topic["examples"]):
                sheet.put(Pin(example, "", hand_off=True))
            model = shipped("zoo:cdg_parlai/fallback/model")
            bot = load_replier(model, pins=str(sheet.path), contact="Ring us.")
            assert isinstance(bot, Answerer)
            cases = [("pin", each) for each in business["pins"]]
            cases += [("topic", each) for each in business["topics"]]
            for kind, case in [*cases, ("person", business["person"])]:
                for side in ("same", "other"):
                    for reply in bot.reply(list(map(Request.of, case[side]))):
                        is_caught = reply.pinned if kind == "pin" else reply.hand_off == kind
                        is_right = side == "other" or case.get("answer", "") in reply.text
                        caught[f"{kind}, {side}"].append(is_caught and is_right)
                        if kind == "pin":
                            is_handed_off = reply.hand_off in ("topic", "person")
                            caught["everyday, handed off"].append(is_handed_off)
    for name, own in caught.items():
        print(f"{name}: {sum(own)} of {len(own)}")


if __name__ == "__main__":
    main(*sys.argv[1:])
