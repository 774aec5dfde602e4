"""Short names for contents, by which caches and resumed work know that something changed."""

import hashlib
import json
from pathlib import Path

from cdg_parlai.core.folders import walk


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
    # A link that leaves the folder counts too: a downloaded model's files are such links.
    files = (file for file, _ in walk(path) if file.match(pattern))
    return digest({file.relative_to(path).as_posix(): _digest_if_open(file) for file in files})


def _digest_if_open(file: Path) -> str | None:
    try:
        return file_digest(file) if file.is_file() else None
    except OSError:
        return None
