"""Serves `zoo:cdg_parlai/NAME/model` from the files that ship in this package."""

from pathlib import Path

from cdg_parlai.core.saving import owning, replacing


def download(datapath: str) -> None:
    """Copy the zoo into ParlAI's models folder, replacing any copy that differs."""
    for shipped in Path(__file__).parent.glob("*/model*"):
        copy = Path(datapath, "models", "cdg_parlai", shipped.parent.name, shipped.name)
        content = shipped.read_bytes()
        if not copy.is_file() or copy.read_bytes() != content:
            with owning(copy.with_name("model.lock"), "model*"), replacing(copy) as file:
                file.write(content)
