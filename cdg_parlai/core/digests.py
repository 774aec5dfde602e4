"""Short names for contents, by which caches and resumed work know that something changed."""

import hashlib
import json
from pathlib import Path


def digest(content: object) -> str:
    """Of plain values."""
    text = json.dumps(content, sort_keys=True, default=str)
    return hashlib.sha256(text.encode()).hexdigest()[:16]


def file_digest(path: str | Path) -> str:
    """Studies store it, so it never changes."""
    total = hashlib.sha256()
    with Path(path).open("rb") as file:
        while block := file.read(1 << 20):
            total.update(block)
    return total.hexdigest()[:12]


def path_digest(name: str | Path, pattern: str = "*") -> str | None:
    """Of a file, or of a folder's files that are not hidden. None if there is neither."""
    path = Path(name).expanduser()
    if not path.is_dir():
        return file_digest(path) if path.is_file() else None
    files = {file.relative_to(path): file for file in path.rglob(pattern) if file.is_file()}
    shown = (each for each in files if not any(part.startswith(".") for part in each.parts))
    return digest({each.as_posix(): file_digest(files[each]) for each in shown})
