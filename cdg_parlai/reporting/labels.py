"""Placing a scatter plot's labels so that none covers another, or a point."""

import unicodedata
from collections.abc import Sequence
from itertools import product
from typing import NamedTuple

WIDTH, LINE = 360, 14
_MARGIN, _LETTER, _DOT, _LONGEST = 40, 5.6, 5, 32

Box = tuple[float, float, float, float]  # left, top, right, bottom


class Placed(NamedTuple):
    x: float
    y: float
    box: Box | None  # a label too long to draw has none


def placed(points: Sequence[Sequence[float]], labels: Sequence[str]) -> list[Placed]:
    """Each label takes the free place nearest to its point, below the plot if it must."""
    ranges = [(min(axis), max(axis) - min(axis) or 1) for axis in zip(*points, strict=True)]
    (left, across), (bottom, up) = ranges
    side = WIDTH - 2 * _MARGIN
    dots = [
        (_MARGIN + side * (x - left) / across, WIDTH - _MARGIN - side * (y - bottom) / up)
        for x, y in points
    ]
    taken: list[Box] = [(x - _DOT, y - _DOT, x + _DOT, y + _DOT) for x, y in dots]
    tops = range(2, WIDTH + LINE * (len(labels) + 1), LINE)
    found = []
    for dot, label in zip(dots, labels, strict=True):
        box = None
        if (size := _letters(label)) <= _LONGEST:
            width = size * _LETTER
            corners = product(range(4, int(WIDTH - width), 8), tops)
            boxes = [(x, y, x + width, y + LINE) for x, y in corners]
            boxes.sort(key=lambda each: _distance(dot, each))
            box = next(each for each in boxes if not any(_overlap(each, old) for old in taken))
            taken.append((box[0] - _DOT, box[1], box[2] + _DOT, box[3]))
        found.append(Placed(*dot, box))
    return found


def _letters(label: str) -> int:
    return sum(1 + (unicodedata.east_asian_width(each) in "WF") for each in label)


def _distance(dot: tuple[float, float], box: Box) -> float:
    (x, y), (left, top, right, bottom) = dot, box
    return max(left - x, 0, x - right) ** 2 + (y - (top + bottom) / 2) ** 2


def _overlap(a: Box, b: Box) -> bool:
    return a[0] < b[2] and b[0] < a[2] and a[1] < b[3] and b[1] < a[3]
