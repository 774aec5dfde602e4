"""What a Word paragraph inherits: its style's properties, and its number in a list."""

import re
from collections import defaultdict
from collections.abc import Iterator
from functools import cache
from typing import Any

from docx.oxml.ns import qn

from cdg_parlai.retrieval.readers.numerals import numeral
from cdg_parlai.retrieval.typography import BULLET, one_line

Element = Any  # of lxml

_FIRST_NUMERALS = {"lowerLetter": "a", "upperLetter": "A", "lowerRoman": "i", "upperRoman": "I"}
_DEEPEST_BASE = 20  # styles may be based on each other in a loop


def find(element: Element | None, path: str) -> Element | None:
    return None if element is None else element.find("/".join("{*}" + x for x in path.split("/")))


def value(element: Element | None, path: str) -> str | None:
    """An element that states no value switches something on."""
    found = find(element, path)
    return None if found is None else found.get(qn("w:val"), "true")


def is_on(stated: str | None) -> bool:
    return stated not in (None, "0", "false", "off")


class Styles:
    def __init__(self, styles: Element) -> None:
        self._by_id = {each.get(qn("w:styleId")): each for each in styles.iterfind("{*}style")}
        self._defaults = find(styles, "docDefaults/rPrDefault")
        usual = (each for each in self._by_id.values() if is_on(each.get(qn("w:default"))))
        names = (
            each.get(qn("w:styleId")) for each in usual if each.get(qn("w:type")) == "paragraph"
        )
        self._usual, self._inherited = next(names, None), cache(self._look_up)

    def of_paragraph(self, paragraph: Element, name: str) -> str | None:
        style, path = self._style_of(paragraph), f"pPr/{name}"
        return value(paragraph, path) or self._inherited(style, path)

    def of_run(self, run: Element, paragraph: Element, name: str) -> str | None:
        path = f"rPr/{name}"
        own = value(run, path) or self._inherited(value(run, "rPr/rStyle"), path)
        own = own or self._inherited(self._style_of(paragraph), path)
        return own or value(self._defaults, path)

    def names(self, paragraph: Element) -> list[str]:
        """Of its style and those below it. Word stores the English ones in every language."""
        chain = self._chain(self._style_of(paragraph))
        return [(value(style, "name") or "").lower() for style in chain]

    def name(self, style: str | None) -> str:
        return (value(self._by_id.get(style), "name") or "").lower()

    def _style_of(self, paragraph: Element) -> str | None:
        return value(paragraph, "pPr/pStyle") or self._usual

    def _look_up(self, style: str | None, path: str) -> str | None:
        return next(filter(None, (value(each, path) for each in self._chain(style))), None)

    def _chain(self, name: str | None) -> Iterator[Element]:
        for _ in range(_DEEPEST_BASE):
            if (style := self._by_id.get(name)) is None:
                return
            yield style
            name = value(style, "basedOn")


class Numbering:
    """Counts a list on through whatever interrupts it, as Word does."""

    def __init__(self, numbering: Element | None) -> None:
        self._lists, self._kinds = (
            {} if numbering is None else {x.get(qn(key)): x for x in numbering.iterfind(tag)}
            for tag, key in (("{*}num", "w:numId"), ("{*}abstractNum", "w:abstractNumId"))
        )
        self._counts: dict[str | None, dict[int, int]] = defaultdict(dict)
        self._begun: set[tuple[str | None, int]] = set()

    def next_marker(self, name: str | None, depth: int) -> str:
        """Nothing, for a paragraph that is in no list."""
        level = self._level(name, depth)
        if level is None or value(level, "numFmt") == "none":
            return ""
        counts = self._counts[value(self._lists[name], "abstractNumId")]
        restart = value(_at(self._lists[name], "lvlOverride", depth), "startOverride")
        if restart and (name, depth) not in self._begun:
            counts[depth] = int(restart) - 1
        self._begun.add((name, depth))
        counts[depth] = counts.get(depth, int(value(level, "start") or 1) - 1) + 1
        for deeper in [each for each in counts if each > depth]:
            del counts[deeper]

        def shown(place: re.Match[str]) -> str:
            style = value(self._level(name, at := int(place[1]) - 1), "numFmt")
            return numeral(counts.get(at, 1), _FIRST_NUMERALS.get(style or "", ""))

        if value(level, "numFmt") == "bullet":
            return BULLET
        return one_line(re.sub(r"%(\d)", shown, value(level, "lvlText") or ""))

    def _level(self, name: str | None, depth: int) -> Element | None:
        own = self._lists.get(name)
        level = find(_at(own, "lvlOverride", depth), "lvl")
        kind = self._kinds.get(value(own, "abstractNumId"))
        return _at(kind, "lvl", depth) if level is None else level


def _at(element: Element | None, tag: str, depth: int) -> Element | None:
    return None if element is None else element.find(f"{{*}}{tag}[@{qn('w:ilvl')}='{depth}']")
