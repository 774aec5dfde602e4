"""One file as passages, by the reader of its format."""

from dataclasses import dataclass, field
from importlib import import_module
from pathlib import Path

from cdg_parlai.core.errors import CdgError
from cdg_parlai.core.evidence import Passage
from cdg_parlai.core.sizes import check_file_size
from cdg_parlai.retrieval.cutting import cut

# The module of `readers` for each suffix. Each has `read(file, megabytes) -> list[Document]`.
FORMATS = {
    ".txt": "plain_text",
    ".md": "markdown",
    ".markdown": "markdown",
    ".html": "html",
    ".htm": "html",
    ".pdf": "pdf.reader",
    ".docx": "word",
    ".csv": "sheet",
    ".tsv": "sheet",
    ".xlsx": "sheet",
    ".xlsm": "sheet",
    ".json": "zendesk",
}
_SAVE_AS = dict.fromkeys((".doc", ".odt", ".rtf", ".pages"), ".docx")
_SAVE_AS |= dict.fromkeys((".xls", ".ods", ".numbers"), ".xlsx")
_SAVE_AS |= dict.fromkeys((".ppt", ".pptx", ".odp"), ".pdf")
_BARE_TEXT = ("plain_text", "markdown", "html")


@dataclass(frozen=True)
class Limits:
    """On one file."""

    megabytes: float = 100
    text_megabytes: float = 20  # for the formats that hold no pictures
    memory_megabytes: int = 4000
    seconds: float = 20  # of the processor's time
    seconds_per_megabyte: float = 100
    most_seconds: float = 600

    def seconds_for(self, file: Path) -> float:
        extra = self.seconds_per_megabyte * file.stat().st_size / 1e6
        return min(self.seconds + extra, self.most_seconds)


@dataclass(frozen=True)
class Reading:
    file: str  # as a passage cites it
    passages: list[Passage] = field(default_factory=list)
    notices: list[str] = field(default_factory=list)  # of the parts that were left out
    problem: str = ""  # why the whole file was

    @property
    def remarks(self) -> list[str]:
        return [*self.notices, f"skipped: {self.problem}"] if self.problem else self.notices


def read_file(file: Path, cited: str, is_alone: bool, limits: Limits) -> list[Passage]:
    """A file that was named by itself is plain text, unless its suffix says otherwise."""
    suffix = file.suffix.lower()
    if suffix in _SAVE_AS:
        raise CdgError(f"{file} cannot be read; save it as {_SAVE_AS[suffix]}")
    if suffix not in FORMATS and not is_alone:
        raise CdgError(f"{file} is not one of {', '.join(FORMATS)}")
    name = FORMATS.get(suffix, "plain_text")
    megabytes = limits.text_megabytes if name in _BARE_TEXT else limits.megabytes
    check_file_size(file, megabytes)
    documents = import_module(f"cdg_parlai.retrieval.readers.{name}").read(file, megabytes)
    if not (passages := cut(cited, documents, is_alone)):
        raise CdgError(f"{file} holds no text")
    return passages
