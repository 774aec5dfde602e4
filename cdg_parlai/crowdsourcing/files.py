"""The versioned JSON files in a study's folder."""

import hashlib
import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from cdg_parlai.core.errors import CdgError
from cdg_parlai.core.saving import replacing

VERSION = 2  # version 1 has no seats, no submission's task, and no settings but the design's
_FORMAT = "cdg_parlai study"


def name_for(rater: str) -> str:
    """Safe in a path, whatever the rater typed."""
    return hashlib.sha256(ascii(rater).encode()).hexdigest()[:16]


def write(path: Path, content: dict[str, Any]) -> None:
    with replacing(path) as file:
        file.write(json.dumps({"format": _FORMAT, "version": VERSION} | content, indent=1).encode())


@contextmanager
def reading(path: Path) -> Iterator[dict[str, Any]]:
    """The file's content. A field that the caller then misses also counts as damage."""
    try:
        content = json.loads(path.read_bytes())
        kind, version = content.pop("format"), content.pop("version")
        if is_known := kind == _FORMAT and version in range(1, VERSION + 1):
            yield content
    except (OSError, ValueError, LookupError, TypeError, AttributeError) as error:
        raise CdgError(f"{path} is damaged, or is not a study's; restore it or move it") from error
    if not is_known:
        raise CdgError(
            f"{path} is a {kind} of version {version}; this release reads 1 to {VERSION}"
        )
