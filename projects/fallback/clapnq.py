"""Writes ClapNQ as JSON Lines for `from_file`: clapnq.py clapnq_dev_*.jsonl > clapnq.jsonl"""

import json
import sys
from pathlib import Path

for file in sys.argv[1:]:
    for asked in map(json.loads, Path(file).read_bytes().splitlines()):
        passage, answer = asked["passages"][0], asked["output"][0]["answer"]
        row = {"history": asked["input"], "response": answer, "answerable": bool(answer)}
        print(json.dumps(row | {"knowledge": f"{passage['title']}: {passage['text']}"}))
