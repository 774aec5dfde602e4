"""A library that follows its files, so that a changed or deleted page is never quoted."""

import logging
import threading
import time
from collections.abc import Callable, Sequence
from itertools import chain, islice
from pathlib import Path

from cdg_parlai.core.errors import CdgError
from cdg_parlai.core.evidence import Evidence
from cdg_parlai.core.folders import Stamp, stamp, walk
from cdg_parlai.retrieval.library import Library
from cdg_parlai.retrieval.passages import MAX_FILES
from cdg_parlai.retrieval.reading import FORMATS

_LOOK_SECONDS = 1.0
_REST_FACTOR = 10  # so that watching a huge folder takes a tenth of a core at most
_WAIT_SECONDS = 10.0  # for a turn whose page is being read again
_REFRESHES = 4  # in that time, since a page may be saved again while it is being read


class LiveLibrary:
    """read: builds the library of `source` as it now is."""

    def __init__(self, source: str, read: Callable[[], Library]) -> None:
        self._source, self._read = Path(source).expanduser(), read
        self._is_folder = self._source.is_dir()
        self._tried = self._stamps()  # before reading, so that an edit meanwhile is noticed
        self._current = read(), self._tried
        self._refreshing = threading.Lock()
        self.problem = ""  # why the files could not be read the last time

    def __len__(self) -> int:
        return len(self._current[0])

    def retrieve(self, histories: Sequence[Sequence[str]], count: int) -> list[list[Evidence]]:
        found, stale = self._search(histories, count)
        deadline = time.monotonic() + _WAIT_SECONDS
        for _ in range(_REFRESHES):
            if not stale:
                break
            (refresh := threading.Thread(target=self.refresh, daemon=True)).start()
            refresh.join(max(0, deadline - time.monotonic()))
            found, stale = self._search(histories, count)
        return [[each for each in own if each.passage.file not in stale] for own in found]

    def refresh(self) -> None:
        """Searches go on in the old library until the new one is whole."""
        with self._refreshing:
            if (stamps := self._stamps()) == self._tried:
                return
            self._tried = stamps
            try:
                self._current, self.problem = (self._read(), stamps), ""
            except Exception as error:  # the watcher must outlive it
                self.problem = str(error)
                is_bug = not isinstance(error, CdgError)
                logging.getLogger(__name__).warning(error, exc_info=is_bug)

    def watch(self, stopped: threading.Event) -> None:
        """A search notices only the pages that it finds, and this notices new ones too."""
        pause = _LOOK_SECONDS
        while not stopped.wait(pause):
            start = time.monotonic()
            has_changed = self._stamps() != self._tried
            pause = max(_LOOK_SECONDS, _REST_FACTOR * (time.monotonic() - start))
            if has_changed:
                self.refresh()

    def _search(
        self, histories: Sequence[Sequence[str]], count: int
    ) -> tuple[list[list[Evidence]], set[str]]:
        """What is found, and which of its files have changed since they were read."""
        library, stamps = self._current
        found = library.retrieve(histories, count)
        files = {each.passage.file for each in chain(*found)}
        now = {
            file: stamp(self._source / file if self._is_folder else self._source) for file in files
        }
        return found, {file for file in files if not now[file] or now[file] != stamps.get(file)}

    def _stamps(self) -> dict[str, Stamp | None]:
        if not self._is_folder:
            return {self._source.name: stamp(self._source)}
        entries = islice(walk(self._source), MAX_FILES + 1)
        files = (path for path, _ in entries if path.suffix.lower() in FORMATS)
        return {file.relative_to(self._source).as_posix(): stamp(file) for file in files}
