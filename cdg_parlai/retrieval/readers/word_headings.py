"""Which of a Word document's paragraphs are headings: by their style, or else by their size."""

import re
from collections import Counter

from cdg_parlai.retrieval.readers.word_styles import Element, Styles, find, value
from cdg_parlai.retrieval.typography import is_question, may_be_heading, one_line

_BODY_LEVEL = 9  # Word's outline level for text that is no heading
_LARGER = 1.15  # than the body's font
_USUAL_SIZE = "22"  # half points


def heading_levels(paragraphs: list[Element], styles: Styles) -> dict[Element, int]:
    """Where some headings were only made large, their sizes rank them all."""
    levels = {each: level for each in paragraphs if (level := _styled_level(each, styles))}
    sizes = {each: _sizes(each, styles) for each in paragraphs}
    body: Counter[float] = Counter()
    for each in paragraphs:
        body.update({} if each in levels else sizes[each])
    least = _LARGER * max(body, key=body.__getitem__, default=0)
    large = [each for each, own in sizes.items() if min(own, default=0) > least]
    if not (unstyled := [each for each in large if each not in levels and _is_phrase(each)]):
        return levels
    headings = {each: min(sizes[each], default=0) for each in (*levels, *unstyled)}
    ranked = sorted(set(headings.values()), reverse=True)
    return {each: min(ranked.index(size) + 1, 6) for each, size in headings.items()}


def opening_level(paragraph: Element, styles: Styles) -> int:
    """Word lets the first words of a paragraph take a heading's style."""
    style = styles.name(value(find(paragraph, "r"), "rPr/rStyle"))
    found = re.fullmatch(r"heading (\d) char", style)
    return min(int(found[1]), 6) if found else 0


def _styled_level(paragraph: Element, styles: Styles) -> int:
    names = styles.names(paragraph)
    named = (int(found[1]) - 1 for each in names if (found := re.fullmatch(r"heading (\d)", each)))
    level = int(styles.of_paragraph(paragraph, "outlineLvl") or next(named, _BODY_LEVEL))
    return 1 if names[:1] == ["title"] else 0 if level == _BODY_LEVEL else min(level + 1, 6)


def _sizes(paragraph: Element, styles: Styles) -> Counter[float]:
    """How many letters it has in each size."""
    sizes: Counter[float] = Counter()
    for text in paragraph.iterfind("{*}r/{*}t"):
        size = styles.of_run(text.getparent(), paragraph, "sz") or _USUAL_SIZE
        sizes[int(size if size.isdigit() else _USUAL_SIZE)] += len((text.text or "").strip())
    return +sizes


def _is_phrase(paragraph: Element) -> bool:
    text = one_line("".join(each.text or "" for each in paragraph.iterfind("{*}r/{*}t")))
    return bool(text) and (is_question(text) or may_be_heading(text))
