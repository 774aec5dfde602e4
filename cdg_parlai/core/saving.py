"""Writing files so that a kill, a full disk or a second command loses nothing."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from filelock import FileLock, Timeout

from cdg_parlai.core.errors import CdgError


class WriteError(CdgError):
    def __init__(self, path: str | Path, reason: str, kept: str) -> None:
        super().__init__(f"cannot write {path}: {reason}; {kept}")
        self.path, self.reason = path, reason


@contextmanager
def writing(path: str | Path, kept: str = "what was saved before is kept") -> Iterator[None]:
    """Turn a failure to write `path` into one line."""
    try:
        yield
    except (OSError, RuntimeError) as error:
        cause = error if isinstance(error, OSError) else error.__context__  # torch.save wraps it
        if not isinstance(cause, OSError):
            raise
        raise WriteError(path, cause.strerror or str(cause), kept) from None


@contextmanager
def replacing(path: str | Path) -> Iterator[BinaryIO]:
    """Write a file so that a kill at any moment leaves the old one or the new one, whole."""
    draft = Path(f"{path}.{os.getpid()}.tmp")
    with writing(path):
        try:
            draft.parent.mkdir(parents=True, exist_ok=True)
            with draft.open("wb") as file:
                yield file
                file.flush()
                os.fsync(file.fileno())
            draft.replace(path)
        finally:
            with suppress(OSError):
                draft.unlink()


def write_text(path: str | Path, text: str) -> None:
    with replacing(path) as file:
        file.write(text.encode(errors="replace"))


@contextmanager
def owning(lock: Path, *files: str, if_busy: str | None = None) -> Iterator[None]:
    """Be the only writer of `files`, which are glob patterns beside `lock`.

    A second writer gets the error `if_busy`, or without one waits. The system frees the lock of
    a process that is killed, and the next owner removes its drafts.
    """
    held = FileLock(lock, timeout=0 if if_busy else -1, thread_local=False)
    with writing(lock.parent, "nothing was changed"):
        lock.parent.mkdir(parents=True, exist_ok=True)
        try:
            held.acquire()
        except Timeout:
            raise CdgError(if_busy) from None
    try:
        for pattern in files:
            for draft in lock.parent.glob(f"{pattern}.[0-9]*.tmp"):
                draft.unlink()
        yield
    finally:
        held.release()
