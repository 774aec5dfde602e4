"""The checkpoint format: what was trained, and what is needed to use it again."""

import pickle
import zipfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from cdg_parlai.core.errors import CdgError
from cdg_parlai.core.model_files import MODEL_FORMAT as FORMAT
from cdg_parlai.core.saving import replacing

VERSION = 4


@dataclass(frozen=True)
class Checkpoint:
    agent: str
    architecture: dict[str, Any]  # the flags that give the weights their meaning
    backbone_fingerprint: str
    attributes: dict[str, list[str] | None]
    data: dict[str, Any]  # the task that it was trained on, and the task's flags
    weights: dict[str, Tensor]
    tokenization: int  # the revision of `Vocabulary` that it was trained with
    training: dict[str, Any] | None = None  # only in a checkpoint to resume from
    record: dict[str, Any] | None = None  # its seed, steps, rate and data, from version 3

    def save(self, path: str | Path) -> None:
        with replacing(path) as file:
            torch.save({"format": FORMAT, "version": VERSION, **vars(self)}, file)

    @classmethod
    def peek(cls, path: str | Path) -> "Checkpoint":
        """For its settings alone: the weights are neither read nor checked."""
        return cls.load(path, is_whole=False)

    @classmethod
    def load(cls, path: str | Path, is_whole: bool = True) -> "Checkpoint":
        unusable = CdgError(
            f"{path} is damaged or is not a cdg_parlai model; restore it from a copy, "
            "or delete it and train again"
        )
        try:
            with zipfile.ZipFile(path) as archive:
                if is_whole and archive.testzip():  # torch.load does not check the checksums
                    raise unusable
            content = torch.load(path, "cpu", weights_only=True, mmap=not is_whole)
        except (zipfile.BadZipFile, pickle.UnpicklingError, RuntimeError, OSError) as error:
            raise unusable from error
        if not isinstance(content, dict) or content.pop("format", None) != FORMAT:
            raise unusable
        if (version := content.pop("version")) > VERSION:
            raise CdgError(
                f"{path} has format version {version}, and this release reads up to {VERSION}; "
                "upgrade cdg_parlai"
            )
        if version < 4 and content["agent"] == "mae":
            content["architecture"]["by_sentence"] = False
        return cls(**(_from_version_1(content) if version == 1 else content))


def _from_version_1(content: dict[str, Any]) -> dict[str, Any]:
    training = content["training"]
    if training:  # its runs never fitted the replies' limit to their data, nor noted that data
        training["label_truncate"] = training["loop"]["data"] = None
    if content["agent"] in ("fudge", "pplm"):  # their first weight was an empty prompt
        del content["weights"]["task_prompt"]
        if training and content["weights"]:  # an optimizer with nothing else keeps an empty one
            del training["optimizer"]["param_groups"][0]["params"][0]
    return content | {"tokenization": 1}
