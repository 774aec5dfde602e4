"""A file or a folder of documents, cut into passages that a small model can read."""

import logging
import re
import textwrap
from collections.abc import Iterable, Iterator
from pathlib import Path

from tqdm import tqdm

from cdg_parlai.core.errors import CdgError
from cdg_parlai.core.evidence import Passage, as_sentence
from cdg_parlai.core.text_files import read_text
from cdg_parlai.retrieval.markup import READERS, Block, from_text

MAX_FILE_MEGABYTES, MAX_FILES = 20, 50_000
_PASSAGE_CHARACTERS = 700
_WHOLE_FILE_CHARACTERS = 1500  # a lone file this short is read whole, with no search
_HEADING_CHARACTERS = 200


def read_passages(flag: str, name: str) -> list[Passage]:
    path = Path(name).expanduser()
    passages = list(_read_folder(flag, path)) if path.is_dir() else _read_lone_file(flag, path)
    if not passages:
        raise CdgError(f"{flag} {name} holds no text; it reads {', '.join(READERS)} files")
    return passages


def _read_lone_file(flag: str, file: Path) -> list[Passage]:
    blocks = _read(flag, file)
    if 0 < sum(len(block.text) for block in blocks) <= _WHOLE_FILE_CHARACTERS:
        return [Passage(file.name, 1, "", _joined(block.text for block in blocks))]
    return _cut(file.name, blocks)


def _read_folder(flag: str, folder: Path) -> Iterator[Passage]:
    files: list[Path] = []
    for file in folder.rglob("*"):
        is_hidden = any(part.startswith(".") for part in file.relative_to(folder).parts)
        files += [] if is_hidden or file.is_dir() else [file]
        if len(files) > MAX_FILES:
            raise CdgError(f"{flag} {folder} has over {MAX_FILES:,} files; name a smaller folder")
    for file in tqdm(sorted(files), f"reading {folder}", unit="file", delay=3):
        try:
            if file.suffix.lower() not in READERS or not file.is_file():
                raise CdgError(f"{file} is not one of {', '.join(READERS)}")
            if not (passages := _cut(file.relative_to(folder).as_posix(), _read(flag, file))):
                raise CdgError(f"{file} holds no text")
            yield from passages
        except CdgError as error:
            logging.getLogger(__name__).warning(f"skipped: {error}")


def _read(flag: str, file: Path) -> list[Block]:
    if file.is_file() and file.stat().st_size > MAX_FILE_MEGABYTES * 1e6:
        raise CdgError(f"{flag} {file} is over {MAX_FILE_MEGABYTES} MB; split it")
    text = read_text(flag, str(file), "a passage")
    return list(READERS.get(file.suffix.lower(), from_text)(text))


def _cut(file: str, blocks: list[Block]) -> list[Passage]:
    parts = [(section, text) for section, each in _sections(blocks) for text in _packed(each)]
    return [Passage(file, number, *part) for number, part in enumerate(parts, start=1)]


def _sections(blocks: list[Block]) -> Iterator[tuple[str, list[str]]]:
    """A heading with nothing under it may be a fact, such as opening hours, so it stays as text."""
    headings: list[Block] = []
    texts: list[str] = []
    for block, after in zip(blocks, [*blocks[1:], Block("", level=1)], strict=False):
        is_heading = block.level and not 0 < after.level <= block.level
        if is_heading and len(block.text) <= _HEADING_CHARACTERS:
            yield " > ".join(each.text for each in headings), texts
            headings, texts = [*(each for each in headings if each.level < block.level), block], []
        else:
            texts.append(block.text)
    yield " > ".join(each.text for each in headings), texts


def _packed(paragraphs: list[str]) -> Iterator[str]:
    """Whole paragraphs where they fit, else whole sentences, else whole words."""
    held: list[str] = []
    for piece in (piece for paragraph in paragraphs for piece in _pieces(paragraph)):
        if held and sum(map(len, held)) + len(piece) > _PASSAGE_CHARACTERS:
            yield _joined(held)
            held = []
        held.append(piece)
    if held:
        yield _joined(held)


def _pieces(paragraph: str) -> list[str]:
    if len(paragraph) <= _PASSAGE_CHARACTERS:
        return [paragraph]
    sentences = re.split(r"(?<=[.!?])\s+", paragraph)
    return [piece for each in sentences for piece in textwrap.wrap(each, _PASSAGE_CHARACTERS)]


def _joined(texts: Iterable[str]) -> str:
    *earlier, last = texts
    return " ".join([*map(as_sentence, earlier), last])
