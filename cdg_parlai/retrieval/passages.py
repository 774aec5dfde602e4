"""A file or a folder of documents as passages, with an account of what was left out."""

import logging
from collections.abc import Iterator
from functools import partial
from itertools import islice
from pathlib import Path

from tqdm import tqdm

from cdg_parlai.core.errors import CdgError
from cdg_parlai.core.evidence import Passage
from cdg_parlai.core.folders import walk
from cdg_parlai.retrieval.cutting import cut
from cdg_parlai.retrieval.index import Index
from cdg_parlai.retrieval.isolation import Isolated
from cdg_parlai.retrieval.readers import plain_text
from cdg_parlai.retrieval.reading import FORMATS, Limits, Reading

MAX_FILES = 50_000
_LIMITS = Limits()


def passages_of(text: str) -> list[Passage]:
    """Of a text that has no file. Marks of Markdown stay as they are."""
    try:
        return cut("", [plain_text.document(text)], is_alone=True)
    except RecursionError as error:
        raise CdgError("the knowledge's lists are nested too deeply to read") from error


def read_passages(flag: str, name: str, index: Index | None = None) -> list[Passage]:
    passages = []
    for reading in read_each(flag, name, index=index):
        is_fatal = reading.problem and not Path(name).expanduser().is_dir()
        for remark in reading.notices if is_fatal else reading.remarks:
            logging.getLogger(__name__).warning(remark)
        if is_fatal:
            raise CdgError(f"{flag} {reading.problem}")
        passages += reading.passages
    if not passages:
        raise CdgError(f"{flag} {name} holds no text; it reads {', '.join(FORMATS)} files")
    return passages


def read_each(
    flag: str, name: str, limits: Limits = _LIMITS, index: Index | None = None
) -> Iterator[Reading]:
    path = Path(name).expanduser()
    if not path.is_dir() and not path.is_file():
        raise CdgError(f"{flag} {name} should be a file or a folder, and there is none".lstrip())
    with Isolated(limits) as reader:

        def read(file: Path, cited: str, is_alone: bool = False) -> Reading:
            afresh = partial(reader.read, file, cited, is_alone)
            return index.reading(file, cited, is_alone, afresh) if index else afresh()

        if path.is_file():
            yield read(path, path.name, is_alone=True)
            return
        entries = list(islice(walk(path), MAX_FILES + 1))
        if len(entries) > MAX_FILES:
            raise CdgError(f"{flag} {name} has over {MAX_FILES:,} files; name a smaller folder")
        for file, problem in tqdm(sorted(entries), f"reading {name}", unit="file", delay=3):
            cited = file.relative_to(path).as_posix()
            yield (Reading(cited, problem=f"{file} {problem}") if problem else read(file, cited))
