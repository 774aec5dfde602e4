"""Gathers a paragraph from its runs of text, for the formats that mark bold, links and the like."""

from cdg_parlai.core.links import address_after
from cdg_parlai.retrieval.document import Paragraph, Place
from cdg_parlai.retrieval.typography import one_line, superscript


class LineBuilder:
    def __init__(self) -> None:
        self._runs: list[str] = []
        self._bold_runs = 0  # how many of the first are bold

    def __len__(self) -> int:
        return len(self._runs)

    def add(self, text: str, is_bold: bool = False) -> None:
        if self._bold_runs == len(self._runs) and (is_bold or not text.strip()):
            self._bold_runs += 1
        self._runs.append(text)

    def raise_from(self, start: int) -> None:
        """Makes a superscript of the runs from `start`."""
        before = "".join(self._runs[max(start - 20, 0) : start])
        self._replace(start, superscript(before, "".join(self._runs[start:])))

    def link_from(self, start: int, address: str, base: str = "") -> None:
        """Makes a link of the runs from `start`."""
        words = "".join(self._runs[start:])
        if after := address_after(words, address, base):
            self._replace(start, words.rstrip() + after + " " * words[-1].isspace())

    def _replace(self, start: int, text: str) -> None:
        self._runs[start:] = [text]
        self._bold_runs = min(self._bold_runs, len(self._runs))

    def take(self, place: Place) -> list[Paragraph]:
        """The paragraph, unless it is blank. The next one starts empty."""
        text, bold = (
            one_line("".join(runs)) for runs in (self._runs, self._runs[: self._bold_runs])
        )
        bold += "?" * bool(bold and text.startswith(f"{bold}?"))  # which is often left plain
        self._runs, self._bold_runs = [], 0
        return [Paragraph(text, place, bold)] if text else []
