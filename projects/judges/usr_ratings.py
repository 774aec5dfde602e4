"""Writes USR's PersonaChat ratings (Mehri and Eskenazi, ACL 2020) as a ratings file.

It reads the JSON list that tanyuqian/ctc-gen-eval distributes.

    python projects/judges/usr_ratings.py usr_personachat.json >> ratings.jsonl
"""

import argparse
import json
from pathlib import Path

from cdg_parlai.tasks.spacing import as_typed


def lines(text: str) -> list[str]:
    return [as_typed(line.removeprefix("your persona: ")) for line in text.strip().split("\n")]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path)
    for rated in json.loads(parser.parse_args().file.read_text(encoding="utf-8")):
        row = {
            "history": lines(rated["dialog_history"]),
            "response": " ".join(lines(rated["response"])),
            "attributes": {"persona": lines(rated["fact"])},
            "ratings": {"uses_persona": rated["uses_knowledge"]},
        }
        print(json.dumps(row))


if __name__ == "__main__":
    main()
