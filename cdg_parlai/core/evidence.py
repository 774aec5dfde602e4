"""A piece of a user's documents, and what is known of its bearing on a turn."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any

from cdg_parlai.core.links import without_addresses


@dataclass(frozen=True)
class Passage:
    file: str
    number: int  # within the file, from 1
    section: str  # the headings above it
    text: str  # a line for each paragraph, list item, table row or line of code
    place: str = ""  # in the file, such as "page 3"
    url: str = ""  # of the article, if the file gives one

    @property
    def knowledge(self) -> str:
        """What the model and the search read: running text, with no bullets or addresses."""
        lines = [self.section, *without_addresses(self.text).split("\n")]
        *earlier, last = [line.strip().removeprefix("- ") for line in lines if line.strip()] or [""]
        return " ".join([*map(as_sentence, earlier), last])


@dataclass(frozen=True)
class Evidence:
    passage: Passage
    search_score: float
    answerable_prob: float | None = None  # a model's, once it has compared passages
    spans: tuple[tuple[int, int], ...] = ()  # the parts of the passage's text that answer

    @property
    def source(self) -> dict[str, Any]:
        """As a reply gives it."""
        return asdict(self.passage) | {"spans": list(map(list, self.spans))}


def as_sentence(text: str) -> str:
    return text + "." if text[-1].isalnum() else text


def citation(source: Mapping[str, Any]) -> str:
    """Names a passage, given as a reply's `source`, to a person."""
    where = ", ".join(
        filter(None, (source["file"], f"passage {source['number']}", source["place"]))
    )
    section = source["section"] and f"({source['section']})"
    return " ".join(filter(None, (where, section, source["url"])))
