"""Rows of text as Markdown or LaTeX. A cell stays text in each."""

import re
from collections.abc import Sequence
from typing import NamedTuple

Rows = Sequence[Sequence[object]]  # the first is the header

_LATEX = {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
_LATEX |= {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}"}


class Typeset(NamedTuple):
    """A cell that is written in both already."""

    markdown: str
    latex: str


def markdown(rows: Rows) -> str:
    cells = [list(map(markdown_text, row)) for row in rows]
    cells.insert(1, ["---"] * len(rows[0]))
    return "".join(f"| {' | '.join(row)} |\n" for row in cells)


def latex(rows: Rows, labels: int = 1) -> str:
    """labels: how many columns hold names, and not figures."""
    header, *body = (" & ".join(map(latex_text, row)) + r" \\" for row in rows)
    opening = r"\begin{tabular}{" + "l" * labels + "r" * (len(rows[0]) - labels) + "}"
    rule = r"\hline"
    return "\n".join([opening, rule, header, rule, *body, rule, r"\end{tabular}", ""])


def markdown_text(cell: object) -> str:
    if isinstance(cell, Typeset):
        return cell.markdown
    return re.sub(r"[\\|<*`\[]", r"\\\g<0>", _line(cell))


def latex_text(cell: object) -> str:
    if isinstance(cell, Typeset):
        return cell.latex
    text = re.sub(r"[\\~^<>|&%$#_{}]", lambda m: _LATEX.get(m[0], "\\" + m[0]), _line(cell))
    return re.sub(r"^[\[*]", r"{\g<0>}", text)  # or the line before would take it as an argument


def _line(cell: object) -> str:
    return " ".join(str("" if cell is None else cell).split())
