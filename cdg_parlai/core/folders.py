"""The files of a user's folder."""

from collections import deque
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

_HIDDEN = (".", "~$", "__MACOSX")  # the second is Office's lock on an open file

Stamp = tuple[int, ...]


class Entry(NamedTuple):
    path: Path
    problem: str = ""


def walk(folder: Path) -> Iterator[Entry]:
    """Each file that is not hidden, once. A link is followed if it stays inside the folder."""
    root, waiting, seen = folder.resolve(), deque([folder]), set()
    while waiting:
        path = waiting.popleft()
        try:
            real = path.resolve(strict=True)
            if not real.is_relative_to(root):
                yield Entry(path, "is a link that leaves the folder; copy it in")
            elif real not in seen and real.is_dir():
                for child in sorted(path.iterdir()):
                    if not child.name.startswith(_HIDDEN):
                        # Links wait until the end, so that a file goes by its own name.
                        (waiting.append if child.is_symlink() else waiting.appendleft)(child)
            elif real not in seen:
                yield Entry(path, "" if real.is_file() else "is not a regular file")
            seen.add(real)
        except (OSError, RuntimeError) as error:  # the second is a loop of links
            yield Entry(path, f"cannot be opened ({error})")


def stamp(file: Path) -> Stamp | None:
    """It changes whenever the file does. None if there is no such file."""
    try:
        status = file.stat()
    except OSError:
        return None
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
