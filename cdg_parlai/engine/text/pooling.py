"""How a sentence encoder makes one vector of a text's states, as its own files say."""

import json
from collections.abc import Callable

import torch
from torch import Tensor

from cdg_parlai.core.errors import CdgError
from cdg_parlai.engine.backbones.hub import explaining_failure, find_file
from cdg_parlai.engine.text.reading import mean_pooled

# From (rows, tokens, width) states and their mask, padded on the right, to (rows, width).
POOLINGS: dict[str, Callable[[Tensor, Tensor], Tensor]] = {
    "mean": mean_pooled,
    "cls": lambda hidden, mask: hidden[:, 0],
    "max": lambda hidden, mask: hidden.masked_fill(mask[:, :, None] == 0, -torch.inf).amax(dim=1),
    "lasttoken": lambda hidden, mask: hidden[range(len(hidden)), mask.sum(dim=1) - 1],
}
_PLAIN_MODULES = {"Transformer", "Pooling", "Normalize"}


def pooling_of(name: str) -> str:
    """One of `POOLINGS`. A model without sentence-transformers' files is averaged."""
    with explaining_failure(name):
        listing = find_file(name, "modules.json")
        modules = json.loads(listing.read_bytes()) if listing else []
        folders = {each["type"].rpartition(".")[2]: each["path"] for each in modules}
        file = find_file(name, f"{folders.get('Pooling', '1_Pooling')}/config.json")
        config = json.loads(file.read_bytes()) if file else {"pooling_mode": "mean"}
    # Older files have a switch for each mode, such as "pooling_mode_cls_token".
    switched = [key for key, is_on in config.items() if key.startswith("pooling_mode_") and is_on]
    modes = [key[13:].removesuffix("s").removesuffix("_token") for key in switched]
    steps = [*(modes or [str(config.get("pooling_mode"))]), *sorted(set(folders) - _PLAIN_MODULES)]
    if len(steps) > 1 or steps[0] not in POOLINGS:
        raise CdgError(
            f"{name} makes its vectors by {' and '.join(steps)}; choose a model that pools by one "
            f"of {', '.join(POOLINGS)}"
        )
    return steps[0]
