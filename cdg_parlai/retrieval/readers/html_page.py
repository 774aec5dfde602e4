"""What an HTML page says about its own elements: which are content, and which head others."""

import re
from collections.abc import Iterator
from itertools import pairwise
from typing import Any

from cdg_parlai.core.links import web_address
from cdg_parlai.retrieval.typography import is_question, one_line

Node = Any  # of justhtml

HEADINGS = ("h1", "h2", "h3", "h4", "h5", "h6")
_UNSEEN = {"head", "title", "script", "style", "template", "noscript", "iframe", "select", "dialog"}
_UNSEEN |= {"nav", "footer", "textarea", "video", "audio", "del", "s", "strike"}
_UNSEEN_ROLES = {"navigation", "contentinfo", "search", "dialog", "menu", "deletion"}
_HIDDEN_STYLE = re.compile(r"display\s*:\s*none|visibility\s*:\s*hidden")
_STRUCK_STYLE = re.compile(r"text-decoration[\w-]*\s*:[^;]*line-through")
_PICTURE_FILE = re.compile(r".*\.(?:png|jpe?g|gif|svg|webp)", re.IGNORECASE)
_ICONS = {
    "✓": re.compile(r"(?:^|[- ])(?:check|tick)"),
    "✗": re.compile(r"[- ](?:times|x|xmark|cross|close)\b"),
}


class Page:
    def __init__(self, root: Node) -> None:
        every = list(descendants(root))
        by_id = {each.attrs["id"]: each for each in every if each.attrs.get("id")}
        mains = (each for each in every if "main" in (each.name, attribute(each, "role")))
        self.content = next((each for each in mains if not _is_hidden(each)), root)
        titles = (each for each in every if each.name == "title" and each.parent.name != "svg")
        self.title = next(map(text_of, titles), "")
        self.url = next(filter(None, map(_stated_address, every)), "")
        self.labels: dict[Node, Node] = {}  # for a folded panel, the button that opens it
        self.footnotes: dict[Node, str] = {}  # for a note, its mark
        self._panels: set[Node] = set()
        for node in every:
            self._find_panels(node, by_id)
            if (note := by_id.get(_fragment(node))) and _is_raised(node) and note.name == "li":
                self.footnotes[note] = text_of(node).strip("[]()")
        self._buttons = set(self.labels.values())

    def shows(self, node: Node) -> bool:
        """Whether a reader can see it in its place, if only after a click."""
        if node.name in _UNSEEN or attribute(node, "role") in _UNSEEN_ROLES:
            return False
        if _STRUCK_STYLE.search(attribute(node, "style")) or node in self._buttons:
            return False
        is_permalink = _fragment(node) and re.fullmatch(r"[¶#§↩↑^🔗\ufe0e\u200b]+", text_of(node))
        return not is_permalink and (node in self._panels or not _is_hidden(node))

    def _find_panels(self, node: Node, by_id: dict[str, Node]) -> None:
        target = attribute(node, "data-bs-target") or attribute(node, "data-target")
        if panel := by_id.get(attribute(node, "aria-controls") or target.removeprefix("#")):
            self._panels.add(panel)
            is_tab = attribute(node, "role") == "tab"
            is_heading = node.name in HEADINGS or node.parent.name in (*HEADINGS, "dt", "summary")
            if not is_heading and (is_tab or is_question(label_of(node))):
                self.labels[panel] = node
        is_panel = attribute(node, "role") in ("tabpanel", "region") or node.name == "dd"
        if is_panel or attribute(node, "hidden") == "until-found":
            self._panels.add(node)
        for before, child in pairwise(elements(node)):
            if _is_hidden(child) and (_opens(before) or any(map(_opens, elements(before)))):
                self._panels.add(child)


def attribute(node: Node, name: str) -> str:
    return node.attrs.get(name) or ""


def elements(node: Node, *names: str) -> list[Node]:
    """Its children that are elements, and have one of `names` if any are given."""
    children = (child for child in node.children if child.name[0] not in "#!")
    return [child for child in children if not names or child.name in names]


def descendants(node: Node) -> Iterator[Node]:
    waiting = elements(node)[::-1]
    while waiting:
        yield (child := waiting.pop())
        waiting += elements(child)[::-1]


def text_of(node: Node) -> str:
    return one_line(node.to_text(separator="", strip=False))


def label_of(node: Node) -> str:
    """Without the arrow or the plus sign that shows it to open."""
    return trimmed_label(text_of(node))


def trimmed_label(text: str) -> str:
    return re.sub(r"(?<=\?) ?[^\w\s\"”’')\]]{1,2}$|^[+▸▶►▼] ", "", text)


def picture_words(node: Node, is_in_cell: bool) -> str | None:
    """What a picture or an icon stands for. None if the element is neither."""
    is_empty = node.name in ("i", "span") and not node.children
    if node.name not in ("img", "svg") and attribute(node, "role") != "img" and not is_empty:
        return None
    stated = (attribute(node, name) for name in ("alt", "aria-label", "title"))
    words = next(filter(None, stated), "") or "".join(map(text_of, elements(node, "title")))
    if not words and is_in_cell and attribute(node, "aria-hidden") != "true":
        words = next((sign for sign, x in _ICONS.items() if x.search(attribute(node, "class"))), "")
    return "" if _PICTURE_FILE.fullmatch(words) else words


def _is_hidden(node: Node) -> bool:
    return "hidden" in node.attrs or bool(_HIDDEN_STYLE.search(attribute(node, "style")))


def _opens(node: Node) -> bool:
    if "aria-expanded" in node.attrs or (node.name == "button" and node.parent.name in HEADINGS):
        return True
    return len(node.children) < 9 and is_question(label_of(node))


def _fragment(node: Node) -> str:
    address = attribute(node, "href")
    return address[1:] if node.name == "a" and address.startswith("#") else ""


def _is_raised(link: Node) -> bool:
    return link.parent.name == "sup" or bool(elements(link, "sup"))


def _stated_address(node: Node) -> str:
    if node.name == "link" and attribute(node, "rel").lower() == "canonical":
        return web_address(attribute(node, "href"))
    return (
        web_address(attribute(node, "content")) if attribute(node, "property") == "og:url" else ""
    )
