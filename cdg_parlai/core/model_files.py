"""The files that stand beside a model's weights, and the lock on them all."""

import glob
import json
import zipfile
from collections.abc import Mapping
from contextlib import AbstractContextManager
from itertools import product
from pathlib import Path
from typing import Any

from cdg_parlai.core.saving import owning, write_text

MODEL_FORMAT = "cdg_parlai checkpoint"


def is_our_model(path: str | Path) -> bool:
    """Told from the file's first bytes, which are not unpickled."""
    try:
        with zipfile.ZipFile(path) as archive:
            name = next(name for name in archive.namelist() if name.endswith("/data.pkl"))
            with archive.open(name) as content:
                return MODEL_FORMAT.encode() in content.read(100)
    except (OSError, zipfile.BadZipFile, StopIteration):
        return False


def shipped(name: str) -> str:
    """The file that `zoo:cdg_parlai/NAME/model` stands for. Any other name is a file already."""
    inside = name.removeprefix("zoo:cdg_parlai/")
    return str(
        Path(__file__).parents[1] / "zoo" / inside if inside != name else Path(name).expanduser()
    )


def read_defaults(path: str | Path) -> dict[str, Any]:
    return json.loads(Path(f"{path}.opt").read_bytes())


def write_companions(path: str, defaults: Mapping[str, Any]) -> None:
    """Write the files that ParlAI looks for beside a model."""
    write_text(f"{path}.opt", json.dumps(defaults, indent=2) + "\n")
    write_text(f"{path}.dict", "This model uses its backbone's tokenizer.\n")


def owning_model(path: str) -> AbstractContextManager[None]:
    parts = product([glob.escape(Path(path).name)], ("", ".checkpoint"), ("", ".opt", ".dict"))
    busy = f"another command is writing {path}; wait for it to end, or choose another file"
    return owning(Path(f"{path}.lock"), *map("".join, parts), if_busy=busy)
