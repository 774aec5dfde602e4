"""Copies a trained model into the zoo, in half precision: ship.py MODEL NAME [saved flags]."""

import json
import sys
from dataclasses import replace
from pathlib import Path

from cdg_parlai import zoo
from cdg_parlai.core.model_files import read_defaults, write_companions
from cdg_parlai.engine.checkpoint import Checkpoint


def ship(model: str, name: str, flags: str = "{}") -> None:
    """`flags` is a JSON object of decoding flags that replace the model's."""
    checkpoint, target = Checkpoint.load(model), Path(zoo.__path__[0], name, "model")
    weights = {key: weight.half() for key, weight in checkpoint.weights.items()}
    replace(checkpoint, weights=weights, training=None).save(target)
    opt = read_defaults(model) | json.loads(flags)
    write_companions(str(target), opt)


if __name__ == "__main__":
    ship(*sys.argv[1:])
