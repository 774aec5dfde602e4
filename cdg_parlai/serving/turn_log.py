"""The turns that a server has answered, and visitors' thumbs, in SQLite and for a limited time."""

import json
import logging
import secrets
import sqlite3
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from cdg_parlai.core.errors import CdgError
from cdg_parlai.core.exchange import Reply, Request
from cdg_parlai.core.queries import shortened
from cdg_parlai.core.small_talk import is_small_talk

VERSION = 1
_APPLICATION = int.from_bytes(b"cdgL", "big")
_CREATE = f"""
    BEGIN;
    PRAGMA application_id = {_APPLICATION};
    PRAGMA user_version = {VERSION};
    CREATE TABLE turns (
        id TEXT PRIMARY KEY, time REAL, route TEXT, earlier TEXT, question TEXT, answer TEXT,
        outcome TEXT, probability REAL, source TEXT, thumb INTEGER, evidence TEXT
    );
    CREATE INDEX turns_by_time ON turns (time);
    COMMIT;
"""
_FORGET = "DELETE FROM turns WHERE time < ?"
_MOST_CHARACTERS = 2000  # of a question
_DAY = 86_400


class Turn(NamedTuple):
    id: str  # only its own visitor is told it, and so only they can give it a thumb
    time: float
    route: str
    earlier: str  # the visitor's turn before, which a follow-up needs
    question: str
    answer: str
    outcome: str
    probability: float | None
    source: str | None
    thumb: int  # 1, -1 or 0
    evidence: str  # JSON


class TurnLog:
    """Each call has a connection of its own, so threads may share it."""

    def __init__(self, path: str, days: float) -> None:
        self._path, self.days = Path(path).expanduser(), days
        self.problem = ""  # why the last write failed
        try:
            self._path.parent.mkdir(parents=True, exist_ok=True)
            self._path.touch(mode=0o600)
            with self._opened() as database:
                self._set_up(database)
                database.execute(_FORGET, [self._oldest])
        except (OSError, sqlite3.Error) as error:
            raise CdgError(f"--log {path} cannot be used ({error}); name another file") from error

    def add(self, route: str, request: Request, reply: Reply) -> str | None:
        """The turn's name. A full disk costs the log its turn, and not the visitor their answer."""
        earlier, _, question = ("", "", *request.history)[-3:]
        said = (shortened(each, _MOST_CHARACTERS) for each in (earlier, question))
        verdict = _outcome(request, reply), reply.answerable_prob, (reply.source or {}).get("file")
        evidence = json.dumps([] if request.has_knowledge else _passages(reply))
        name = secrets.token_urlsafe(16)
        row = (name, time.time(), route, *said, reply.text, *verdict, 0, evidence)
        is_kept = self._try(f"INSERT INTO turns VALUES ({', '.join('?' * len(row))})", row)
        return name if is_kept else None

    def set_thumb(self, turn: str, thumb: int) -> bool:
        with self._opened() as database:
            query = "UPDATE turns SET thumb = ? WHERE id = ?"
            return database.execute(query, (thumb, turn)).rowcount > 0

    def turns(self, condition: str = "1") -> Iterator[Turn]:
        """The newest first, a page at a time, so that no write waits for a slow reader."""
        query = (
            f"SELECT rowid, * FROM turns WHERE rowid < ? AND time >= ? AND ({condition}) "
            "ORDER BY rowid DESC LIMIT 500"
        )
        page: list[Any] = [(2**62,)]
        while page:
            with self._opened() as database:
                page = database.execute(query, (page[-1][0], self._oldest)).fetchall()
            yield from (Turn(*row[1:]) for row in page)

    def counts(self) -> dict[str, int]:
        query = "SELECT outcome, count(*) FROM turns WHERE time >= ? GROUP BY outcome"
        with self._opened() as database:
            return dict(database.execute(query, [self._oldest]))

    def forget_old_turns(self) -> None:
        self._try(_FORGET, [self._oldest])

    def _try(self, statement: str, values: Sequence[object]) -> bool:
        try:
            with self._opened() as database:
                if database.execute(statement, values).rowcount:
                    self.problem = ""
        except sqlite3.Error as error:
            self.problem = f"the log {self._path} cannot be written ({error})"
            logging.getLogger(__name__).error(self.problem)
            return False
        return True

    @property
    def _oldest(self) -> float:
        return time.time() - self.days * _DAY

    def _set_up(self, database: sqlite3.Connection) -> None:
        if not database.execute("SELECT 1 FROM sqlite_master").fetchone():
            database.executescript(_CREATE)
        marks = (f"PRAGMA {name}" for name in ("application_id", "user_version"))
        (application,), (version,) = (database.execute(each).fetchone() for each in marks)
        if application != _APPLICATION:
            raise CdgError(f"--log {self._path} is another program's database; name a new file")
        if version > VERSION:
            raise CdgError(f"--log {self._path} is in format {version}; upgrade cdg_parlai")

    @contextmanager
    def _opened(self) -> Iterator[sqlite3.Connection]:
        address = f"{self._path.absolute().as_uri()}?mode=rw"
        with closing(sqlite3.connect(address, timeout=10, uri=True)) as database, database:
            database.execute("PRAGMA secure_delete = ON")
            yield database


def _outcome(request: Request, reply: Reply) -> str:
    if reply.pinned:
        return "pinned"
    if reply.hand_off in ("person", "topic"):
        return reply.hand_off
    if reply.answerable is False:
        return "refused"
    return "small_talk" if is_small_talk(request.history[-1]) else "answered"


def _passages(reply: Reply) -> list[dict[str, Any]]:
    """Those that were read, the winner first."""
    return [
        each.source | {"search_score": each.search_score, "probability": each.answerable_prob}
        for each in reply.evidence
    ]
