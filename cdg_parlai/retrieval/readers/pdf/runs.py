"""A page's letters as runs: the words that stand together on one line."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import groupby, pairwise
from typing import Any

from cdg_parlai.retrieval.document import Place
from cdg_parlai.retrieval.readers.line_builder import LineBuilder
from cdg_parlai.retrieval.typography import BULLET, WINGDINGS, split_marker

Letter = dict[str, Any]  # of pdfplumber

_BOLD = re.compile(r"bold|black|heavy|demi|-medi|cmbx|sfbx", re.IGNORECASE)
_MONOSPACED = re.compile(r"mono|courier|consolas|menlo|cmtt|sftt", re.IGNORECASE)
# Gaps and offsets, as shares of the font's size.
_WORD_GAP, _CELL_GAP, _WIDE_GAP, _RAISE, _STRIKE = 0.15, 0.22, 0.95, 0.22, 0.12


@dataclass(frozen=True)
class Box:
    left: float
    top: float
    right: float
    bottom: float

    @classmethod
    def around(cls, boxes: Iterable["Box"]) -> "Box":
        lefts, tops, rights, bottoms = zip(
            *((x.left, x.top, x.right, x.bottom) for x in boxes), strict=True
        )
        return Box(min(lefts), min(tops), max(rights), max(bottoms))

    @classmethod
    def of(cls, shape: Letter) -> "Box":
        return Box(shape["x0"], shape["top"], shape["x1"], shape["bottom"])

    def holds(self, other: "Box") -> bool:
        """Its centre, at least."""
        x, y = (other.left + other.right) / 2, (other.top + other.bottom) / 2
        return self.left <= x < self.right and self.top <= y < self.bottom

    def shares_columns(self, other: "Box") -> bool:
        return min(self.right, other.right) > max(self.left, other.left)

    def shares_rows(self, other: "Box") -> bool:
        shared = min(self.bottom, other.bottom) - max(self.top, other.top)
        return shared > 0.4 * min(self.bottom - self.top, other.bottom - other.top)


@dataclass(frozen=True)
class Run:
    text: str
    box: Box
    size: float
    bold: str  # the start of the text, if that is in bold
    is_monospaced: bool
    is_furniture: bool  # by the file's own tags
    marker: str = ""  # of the list item that it opens
    cell: Box | None = None  # of a ruled table


def read_runs(page: Any, cell_at: Callable[[Box], Box | None]) -> list[Run]:
    """In the order in which the file draws them."""
    letters = list(_visible(page))
    links = [(Box.of(each), each["uri"]) for each in page.hyperlinks]
    has_spaces = sum(each["text"].isspace() for each in letters) > len(letters) / 20
    lines: list[list[Letter]] = []
    space = ""
    for letter in letters:
        if letter["text"].isspace():
            space += " "
            continue
        box = Box.of(letter)
        link = next((address for area, address in links if area.holds(box)), "") if links else ""
        letter |= {"box": box, "cell": cell_at(box), "space": space, "link": link}
        if not lines or not _follows(lines[-1][-1], letter, has_spaces):
            lines.append([])
        lines[-1].append(letter)
        space = ""
    _give_each_address_once(lines)
    return list(_with_markers([run for line in lines for run in _run(line)], _dots(page)))


def _give_each_address_once(lines: list[list[Letter]]) -> None:
    """A link that wraps has its address after its last word."""
    for line, following in pairwise(lines):
        for letter in reversed(line):
            if not letter["link"] or letter["link"] != following[0]["link"]:
                break
            letter["link"] = ""


def _visible(page: Any) -> Iterator[Letter]:
    """Not a slanted watermark, nor a struck-out letter, nor the second print of a bold one."""
    strokes = defaultdict(list)
    for each in (*page.lines, *page.rects):
        if each["height"] < 2:
            strokes[round((each["top"] + each["bottom"]) / 2)].append((each["x0"], each["x1"]))
    seen = set()
    for letter in page.chars:
        across, up, *_ = letter["matrix"]
        key = (letter["text"], round(letter["x0"]), round(letter["top"]))
        is_struck = strokes and _is_struck(letter, strokes)
        if abs(up) < 0.2 * abs(across) and key not in seen and not is_struck and letter["text"]:
            seen.add(key)
            yield letter


def _is_struck(letter: Letter, strokes: dict[int, list[tuple[float, float]]]) -> bool:
    """strokes: for each height on the page, the ends of the thin lines there."""
    x, y = (letter["x0"] + letter["x1"]) / 2, (letter["top"] + letter["bottom"]) / 2
    reach = _STRIKE * letter["height"]
    heights = range(round(y - reach), round(y + reach) + 1)
    return any(start < x < end for each in heights for start, end in strokes.get(each, ()))


def _follows(last: Letter, letter: Letter, has_spaces: bool) -> bool:
    gap = (letter["x0"] - last["x1"]) / max(last["size"], letter["size"], 1)
    if letter["cell"] != last["cell"] or not last["box"].shares_rows(letter["box"]) or gap < -1:
        return False
    if letter["space"] and _MONOSPACED.search(last["fontname"]):
        return gap < len(letter["space"])
    # Where a file writes its spaces, even a narrow gap without one parts two cells.
    return gap < (_CELL_GAP if has_spaces and not letter["space"] else _WIDE_GAP)


def _run(letters: list[Letter]) -> Iterator[Run]:
    sizes = Counter(round(each["size"], 1) for each in letters)
    size = max(sizes, key=lambda each: (sizes[each], each))
    floor = next(each["bottom"] for each in letters if round(each["size"], 1) == size)
    fonts = {each["fontname"] for each in letters}
    builder, last, bold_fonts = LineBuilder(), letters[0], set(filter(_BOLD.search, fonts))

    def style(letter: Letter) -> tuple[str, bool]:
        is_small = letter["size"] < 0.9 * size
        return letter["link"], is_small and floor - letter["bottom"] > _RAISE * size

    for (link, is_raised), own in groupby(letters, style):
        start = len(builder)
        for letter in own:
            is_spaced = letter["space"] or letter["x0"] - last["x1"] > _WORD_GAP * size
            is_bold = letter["fontname"] in bold_fonts
            builder.add(" " * bool(is_spaced) + _spelt(letter, letter is letters[0]), is_bold)
            last = letter
        if is_raised:
            builder.raise_from(start)
        builder.link_from(start, link)
    box = Box.around(each["box"] for each in letters)
    box = replace(box, top=floor - size, bottom=floor)
    is_monospaced = all(map(_MONOSPACED.search, fonts))
    is_furniture = all(each.get("tag") == "Artifact" for each in letters)
    for line in builder.take(Place.at("page", 0)):
        yield Run(line.text, box, size, line.bold, is_monospaced, is_furniture, cell=last["cell"])


def _spelt(letter: Letter, is_first: bool) -> str:
    text = letter["text"]
    if text.startswith("(cid:"):  # its font does not say which letter it is
        return "•" if is_first else "\ufffd"
    if "\ue000" <= text <= "\uf8ff":  # a sign from a font of symbols
        return WINGDINGS.get(text, "•" * is_first)
    return unicodedata.normalize("NFKC", text) if "\ufb00" <= text <= "\ufb06" else text


def _dots(page: Any) -> list[Box]:
    """A browser draws a bullet as a shape."""
    shapes = (each for each in (*page.curves, *page.rects) if 2 < each["width"] < 7)
    return [Box.of(each) for each in shapes if abs(each["width"] - each["height"]) < 1]


def _with_markers(runs: list[Run], dots: list[Box]) -> Iterator[Run]:
    """Moves a bullet or a number out of the text, where it opens a line."""
    waiting: Run | None = None
    for before, run, after in zip([None, *runs], runs, [*runs[1:], None], strict=False):
        opens_line = not before or not _is_beside(before, run)
        is_lone = split_marker(f"{run.text} x")[1] == "x" or (run.text == "o" and run.is_monospaced)
        reach = replace(run.box, left=run.box.left - 1.5 * run.size, right=run.box.left)
        if waiting:
            marker = split_marker(f"{waiting.text} x")[0] or BULLET
            yield replace(run, marker=marker, box=replace(run.box, left=waiting.box.left))
            waiting = None
        elif opens_line and is_lone and after and _is_beside(run, after):
            waiting = run
        elif opens_line and any(map(reach.holds, dots)):
            yield replace(run, marker=BULLET, box=replace(run.box, left=run.box.left - run.size))
        elif opens_line and not run.is_monospaced and (parts := split_marker(run.text))[0]:
            yield replace(run, marker=parts[0], text=parts[1], bold=split_marker(run.bold)[1])
        elif not opens_line or run.cell or run.text != "•":  # else it is a lone icon
            yield run


def _is_beside(run: Run, following: Run) -> bool:
    is_right = following.box.left >= run.box.right - 1
    return run.cell == following.cell and is_right and run.box.shares_rows(following.box)
