"""Writes SQuAD 2.0's JSON as JSON Lines for `from_file`: squad.py dev-v2.0.json > squad.jsonl"""

import json
import sys
from pathlib import Path

for article in json.loads(Path(sys.argv[1]).read_bytes())["data"]:
    for paragraph in article["paragraphs"]:
        for asked in paragraph["qas"]:
            answer = "" if asked["is_impossible"] else asked["answers"][0]["text"]
            row = {"history": asked["question"], "response": answer, "answerable": bool(answer)}
            row["expected_fact"] = [each["text"] for each in asked["answers"]]
            print(json.dumps(row | {"knowledge": paragraph["context"]}))
