"""The checkpoint format: what was trained, and what is needed to use it again."""

import os
import pickle
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO

import torch
from torch import Tensor

from cdg_parlai.errors import CdgError

FORMAT = "cdg_parlai checkpoint"
VERSION = 1


@dataclass(frozen=True)
class Checkpoint:
    agent: str
    architecture: dict[str, Any]  # the flags that give the weights their meaning
    backbone_fingerprint: str
    attributes: dict[str, list[str] | None]
    data: dict[str, Any]  # the task that it was trained on, and the task's flags
    weights: dict[str, Tensor]
    training: dict[str, Any] | None = None  # only in a checkpoint to resume from

    def save(self, path: str | Path) -> None:
        with replacing(path) as file:
            torch.save({"format": FORMAT, "version": VERSION, **vars(self)}, file)

    @classmethod
    def load(cls, path: str | Path) -> "Checkpoint":
        unusable = CdgError(
            f"{path} is damaged or is not a cdg_parlai model; restore it from a copy, "
            "or delete it and train again"
        )
        try:
            with zipfile.ZipFile(path) as archive:
                if archive.testzip():  # torch.load does not check the checksums
                    raise unusable
            content = torch.load(path, map_location="cpu", weights_only=True)
        except (zipfile.BadZipFile, pickle.UnpicklingError, RuntimeError, OSError) as error:
            raise unusable from error
        if not isinstance(content, dict) or content.pop("format", None) != FORMAT:
            raise unusable
        if (version := content.pop("version")) > VERSION:
            raise CdgError(
                f"{path} has format version {version}, and this release reads up to {VERSION}; "
                "upgrade cdg_parlai"
            )
        return cls(**content)


@contextmanager
def replacing(path: str | Path) -> Iterator[BinaryIO]:
    """Write a file so that a kill at any moment leaves the old one or the new one, whole."""
    draft = Path(f"{path}.{os.getpid()}.tmp")
    draft.parent.mkdir(parents=True, exist_ok=True)
    try:
        with draft.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
