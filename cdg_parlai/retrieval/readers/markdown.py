"""Markdown, with GitHub's tables and footnotes and a site generator's front matter."""

import logging
import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise
from pathlib import Path
from typing import Any

import tomli
import yaml
from markdown_it import MarkdownIt
from markdown_it.token import Token
from mdit_py_plugins.footnote import footnote_plugin

from cdg_parlai.core.errors import CdgError
from cdg_parlai.core.links import web_address
from cdg_parlai.core.text_files import read_text
from cdg_parlai.retrieval.document import Document, Place
from cdg_parlai.retrieval.readers import html
from cdg_parlai.retrieval.readers.html_page import Node, attribute
from cdg_parlai.retrieval.readers.site_tags import without_site_tags
from cdg_parlai.retrieval.typography import is_wrapped, one_line

_PARSER = MarkdownIt(options_update={"maxNesting": 100}).enable(["table", "strikethrough"])
_PARSER.use(footnote_plugin)
_FRONT_MATTER = re.compile(r"\s*(---|\+\+\+)[ \t]*\n(.*?\n)??(?:\1|\.\.\.)[ \t]*(?:\n|\Z)", re.S)
_FIRST_SETTING = re.compile(r"(?:[ \t]*(?:#.*)?\n)*(?:[\"']?[\w.-]+[\"']? *[:=]|\[|\Z)")
_NO_BREAK_AFTER_MARKER = re.compile(r"^( {0,3}#{1,6}| *[-*+]| *\d+\.)[\xa0\u202f\u3000]", re.M)
_BARE_TAG = re.compile(r"<(?!(?:br|hr|img|wbr|p|li|tr|td|th)\b)([a-z][^<>=/]*)>", re.IGNORECASE)
_HEADING_ID = re.compile(r" *\{#[\w-]+\}$")


def read(file: Path, megabytes: float) -> list[Document]:
    settings, text = _front_matter(file, read_text("", str(file), "a document"))
    if settings.get("draft") == "true" or settings.get("published") == "false":
        raise CdgError(f"{file} is a draft, by its front matter")
    addresses = (settings.get(name) for name in ("canonical_url", "canonical", "url", "permalink"))
    url = next(filter(None, map(web_address, addresses)), "")
    document = html.document_of(as_html(without_site_tags(text)), _stated_lines, url)
    return [replace(document, title=one_line(settings.get("title", "")))]


def _front_matter(file: Path, text: str) -> tuple[dict[str, str], str]:
    """Its plain values, and the text with blank lines in its place."""
    found = _FRONT_MATTER.match(text)
    if not found or not _FIRST_SETTING.match(source := found[2] or ""):
        return {}, text
    try:
        values: Any = (
            tomli.loads(source) if found[1] == "+++" else yaml.load(source, yaml.BaseLoader)
        )
    except (tomli.TOMLDecodeError, yaml.YAMLError):
        notice = f"{file}: its front matter is not valid, so any title there is left out"
        logging.getLogger(__name__).warning(notice)
        values = None
    settings = {
        name.lower(): str(value).lower() if value in (True, False, "True", "False") else str(value)
        for name, value in (values.items() if isinstance(values, dict) else ())
        if not isinstance(value, dict | list)
    }
    return settings, "\n" * found[0].count("\n") + text[found.end() :]


def as_html(text: str) -> str:
    closed = {name.lower() for name in re.findall(r"</([\w-]+)", text)}
    references: dict[str, Any] = {}
    tokens = _PARSER.parse(_NO_BREAK_AFTER_MARKER.sub(r"\1 ", text), references)
    for before, token in zip([None, *tokens], tokens, strict=False):
        if token.map:
            token.attrSet("data-lines", f"{token.map[0] + 1} {token.map[1]}")
        if token.children and before and before.type == "heading_open":
            token.children[-1].content = _HEADING_ID.sub("", token.children[-1].content)
        for each in (token, *(token.children or ())):
            if each.type in ("html_block", "html_inline"):
                each.content = _BARE_TAG.sub(lambda tag: _tag_or_text(tag, closed), each.content)
        for meant in _meant_breaks(token):
            meant.type = "hardbreak"
    return _PARSER.renderer.render(tokens, _PARSER.options, references)


def _tag_or_text(tag: re.Match[str], closed: set[str]) -> str:
    """A tag that nothing closes is a placeholder, such as <your name>."""
    return tag[0] if tag[1].split()[0].lower() in closed else f"&lt;{tag[1]}&gt;"


def _meant_breaks(token: Token) -> Iterator[Token]:
    breaks = (each for each in token.children or () if each.type in ("softbreak", "hardbreak"))
    lines = pairwise(line.strip() for line in token.content.split("\n"))
    return (each for each, pair in zip(breaks, lines, strict=False) if not is_wrapped(*pair))


def _stated_lines(node: Node) -> Place | None:
    code = node.children[0] if node.name == "pre" and node.children else node
    found = re.fullmatch(
        r"(\d+) (\d+)", attribute(node if code.name[0] == "#" else code, "data-lines")
    )
    is_container = node.name in ("ul", "ol", "table", "blockquote", "li")
    return Place("line", int(found[1]), int(found[1 if is_container else 2])) if found else None
