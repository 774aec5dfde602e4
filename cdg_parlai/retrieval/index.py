"""What was read and embedded of one file or folder, kept on disk so that it is done once.

All of it follows from the documents, so a damaged or deleted index only costs time.
"""

import json
import logging
import os
import sqlite3
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import asdict
from functools import cache
from pathlib import Path

import numpy as np
from platformdirs import user_cache_path
from tqdm import tqdm

import cdg_parlai
from cdg_parlai.core.digests import digest, file_digest, path_digest
from cdg_parlai.core.evidence import Passage
from cdg_parlai.retrieval.reading import FORMATS, Limits, Reading

VERSION = 1
FOLDER_VARIABLE = "CDG_INDEX_FOLDER"

_TABLES = """
    PRAGMA secure_delete = ON;
    PRAGMA synchronous = OFF;
    CREATE TABLE IF NOT EXISTS readings (key TEXT PRIMARY KEY, value);
    CREATE TABLE IF NOT EXISTS vectors (key TEXT PRIMARY KEY, value);
"""
_TEXTS_PER_SAVE = 256


class Index:
    """Rows are named by a digest of all that they came from, so none can be out of date."""

    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database
        self._used: dict[str, set[str]] = {}

    def reading(
        self, file: Path, cited: str, is_alone: bool, read: Callable[[], Reading]
    ) -> Reading:
        if not (content := _content(file, is_alone)):
            return read()
        key = digest([_readers_code(), str(file), cited, is_alone, content])
        if stored := self._get("readings", [key]):
            fields = json.loads(stored[key])
            return Reading(
                cited, [Passage(**each) for each in fields["passages"]], fields["notices"]
            )
        reading = read()
        # A failure may have been the machine's, and the file may have changed meanwhile.
        if not reading.problem and _content(file, is_alone) == content:
            self._put("readings", {key: json.dumps(asdict(reading))})
        return reading

    def vectors(
        self, texts: Sequence[str], embed: Callable[[Sequence[str]], np.ndarray], model: str
    ) -> np.ndarray:
        keys = [digest([model, text]) for text in texts]
        known = self._get("vectors", keys)
        missing = [
            *{k: text for k, text in zip(keys, texts, strict=True) if k not in known}.items()
        ]
        with tqdm(desc="indexing", total=len(missing), unit="text", delay=3) as progress:
            for start in range(0, len(missing), _TEXTS_PER_SAVE):
                batch = dict(missing[start : start + _TEXTS_PER_SAVE])
                rows = (row.tobytes() for row in embed(list(batch.values())))
                self._put("vectors", new := dict(zip(batch, rows, strict=True)))
                known |= new
                progress.update(len(batch))
        return np.stack([np.frombuffer(known[key], np.float32) for key in keys])

    def forget_the_rest(self) -> None:
        """No text of a changed or deleted file stays on disk."""
        with self._database:
            for table, used in self._used.items():
                stored = self._database.execute(f"SELECT key FROM {table}").fetchall()
                unused = [row for row in stored if row[0] not in used]
                self._database.executemany(f"DELETE FROM {table} WHERE key = ?", unused)

    def _get(self, table: str, keys: Collection[str]) -> dict[str, bytes]:
        self._used.setdefault(table, set()).update(keys)
        query = f"SELECT key, value FROM {table} WHERE key = ?"
        return dict(row for key in keys for row in self._database.execute(query, [key]))

    def _put(self, table: str, rows: dict[str, str] | dict[str, bytes]) -> None:
        try:
            with self._database:
                self._database.executemany(f"REPLACE INTO {table} VALUES (?, ?)", rows.items())
        except sqlite3.OperationalError as error:
            _warn_once(str(error))


@contextmanager
def opened(source: str | Path) -> Iterator[Index]:
    folder = Path(os.environ.get(FOLDER_VARIABLE) or user_cache_path("cdg_parlai") / "index")
    path = folder / f"{digest(str(Path(source).expanduser().resolve()))}.v{VERSION}.sqlite"
    try:
        folder.mkdir(parents=True, exist_ok=True)
        database = _connect(path)
    except (OSError, sqlite3.Error) as error:
        _warn_once(f"{folder}: {error}")
        database = sqlite3.connect(":memory:")
        database.executescript(_TABLES)
    with closing(database):
        yield (index := Index(database))
        try:
            index.forget_the_rest()
        except sqlite3.OperationalError as error:
            _warn_once(str(error))


def _connect(path: Path) -> sqlite3.Connection:
    if path.exists() and not _is_sound(path):
        path.unlink()
    path.touch(mode=0o600)  # it holds the documents' text
    database = sqlite3.connect(path, timeout=60)
    database.executescript(_TABLES)
    return database


def _is_sound(path: Path) -> bool:
    with closing(sqlite3.connect(path, timeout=60)) as database:
        try:
            return database.execute("PRAGMA quick_check").fetchone() == ("ok",)
        except sqlite3.DatabaseError:
            return False


def _content(file: Path, is_alone: bool) -> str | None:
    """None for a file that will only be refused."""
    try:
        is_read = is_alone or file.suffix.lower() in FORMATS
        return (
            file_digest(file) if is_read and file.stat().st_size <= Limits.megabytes * 1e6 else None
        )
    except OSError:
        return None


@cache
def _readers_code() -> list[str | None]:
    return [
        path_digest(Path(cdg_parlai.__path__[0], each), "*.py") for each in ("core", "retrieval")
    ]


@cache
def _warn_once(reason: str) -> None:
    logging.getLogger(__name__).warning(
        f"the index cannot be kept ({reason}), so the next start builds it again; "
        f"set {FOLDER_VARIABLE} to a folder that can be written"
    )
