"""Rows of text as Markdown or LaTeX. A cell stays text in each."""

import re
from collections.abc import Sequence

Rows = Sequence[Sequence[object]]  # the first is the header

_LATEX = {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
_LATEX |= {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}"}


def markdown(rows: Rows) -> str:
    cells = [[re.sub(r"[\\|<*`\[]", r"\\\g<0>", _line(cell)) for cell in row] for row in rows]
    cells.insert(1, ["---"] * len(rows[0]))
    return "".join(f"| {' | '.join(row)} |\n" for row in cells)


def latex(rows: Rows) -> str:
    def escaped(cell: object) -> str:
        return re.sub(r"[\\~^<>|&%$#_{}]", lambda m: _LATEX.get(m[0], "\\" + m[0]), _line(cell))

    header, *body = (" & ".join(map(escaped, row)) + r" \\" for row in rows)
    opening = r"\begin{tabular}{l" + "r" * (len(rows[0]) - 1) + "}"
    rule = r"\hline"
    return "\n".join([opening, rule, header, rule, *body, rule, r"\end{tabular}", ""])


def _line(cell: object) -> str:
    return " ".join(str("" if cell is None else cell).split())
