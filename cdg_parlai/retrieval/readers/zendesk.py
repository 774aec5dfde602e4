"""The articles of a Zendesk Help Center, as its API gives them."""

import json
import logging
from pathlib import Path
from typing import Any

from cdg_parlai.core.errors import CdgError
from cdg_parlai.core.links import web_address
from cdg_parlai.core.text_files import read_text
from cdg_parlai.retrieval.document import Document, Place
from cdg_parlai.retrieval.readers import html
from cdg_parlai.retrieval.typography import one_line

_WRAPPERS = ("articles", "article", "results", "translations", "translation")
_warn = logging.getLogger(__name__).warning


def read(file: Path, megabytes: float) -> list[Document]:
    try:
        content = json.loads(read_text("", str(file), "JSON"))
    except json.JSONDecodeError as error:
        raise CdgError(f"{file} is not one whole JSON value ({error})") from error
    if not (articles := _articles(content)):
        raise CdgError(
            f'{file} holds no Zendesk articles, as in {{"articles": [{{"title": …, "body": …}}]}}'
        )
    documents = []
    for number, article in enumerate(articles, start=1):
        own = article.get("id")
        place = Place.at("article", own if isinstance(own, int) else number)
        title, url = one_line(str(article["title"] or "")), web_address(article.get("html_url"))
        blocks = html.fragment_blocks(str(article.get("body") or ""), place, url)
        if reason := _withheld(article) or ("" if blocks else "is empty"):
            _warn(f'skipped: {file}, {place} ("{title}") {reason}')
        else:
            documents.append(Document(blocks, title, url))
    return documents


def _articles(content: Any) -> list[dict[str, Any]]:
    """Of one answer of the API, or of a list of them."""
    if isinstance(content, list):
        return [article for each in content for article in _articles(each)]
    if not isinstance(content, dict):
        return []
    if "title" in content and "body" in content:
        return [content]
    return [article for name in _WRAPPERS for article in _articles(content.get(name))]


def _withheld(article: dict[str, Any]) -> str:
    if str(article.get("draft")).lower() == "true":
        return "is a draft"
    is_restricted = article.get("user_segment_id") or article.get("user_segment_ids")
    return "is only for a user segment, such as staff" if is_restricted else ""
