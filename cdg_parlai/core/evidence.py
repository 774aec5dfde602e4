"""A piece of a user's documents, and what is known of its bearing on a turn."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Passage:
    file: str
    number: int  # within the file, from 1
    section: str  # the headings above it
    text: str

    @property
    def knowledge(self) -> str:
        """What the model and the search read."""
        return f"{as_sentence(self.section)} {self.text}" if self.section else self.text


@dataclass(frozen=True)
class Evidence:
    passage: Passage
    search_score: float
    answerable_prob: float | None = None  # a model's, once it has compared passages
    span: tuple[int, int | None] = (0, None)  # the part of the passage's text that answers

    @property
    def text(self) -> str:
        return self.passage.text[slice(*self.span)]


def as_sentence(text: str) -> str:
    return text + "." if text[-1].isalnum() else text
