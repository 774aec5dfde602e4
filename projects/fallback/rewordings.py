"""How the check treats model-written true and false rewordings, which were used to design it."""

import json
from pathlib import Path

import torch

from cdg_parlai.engine.encoders import CrossEncoder
from cdg_parlai.methods.fallback_method import ENTAILMENT_MODEL
from cdg_parlai.replying.faithfulness import Faithfulness

lines = (Path(__file__).with_name("questions") / "rewordings.jsonl").read_bytes().splitlines()
rows = list(map(json.loads, lines))
is_faithful = Faithfulness(CrossEncoder("", ENTAILMENT_MODEL, torch.device("cpu")))
for kind in ("true", "false"):
    passes = [is_faithful(row["evidence"], row[kind]) for row in rows]
    print(f"{sum(passes)} of {len(rows)} {kind} ones pass. The check errs on:")
    print(
        *(row[kind] for row, own in zip(rows, passes, strict=True) if own != (kind == "true")),
        sep="\n",
    )
