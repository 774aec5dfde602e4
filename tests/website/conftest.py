from dataclasses import replace

import pytest
import requests

from cdg_parlai.replying.load import load_replier
from cdg_parlai.replying.pinning import Pinning
from tests.answers.conftest import by_last_word

SHOP, KEY = "https://shop.example", "sesame"
PUBLIC = {"api_key": KEY, "public": True, "sites": SHOP}
OWNER = {"Authorization": f"Bearer {KEY}"}


@pytest.fixture
def pages(tmp_path):
    (folder := tmp_path / "help").mkdir()
    (folder / "post.md").write_text("We charge £4 for post.", encoding="utf-8")
    (folder / "shut.md").write_text("At six we shut.", encoding="utf-8")
    return folder


@pytest.fixture
def bot(fallback_file, reader_file, pages):
    """It searches by words, and answers with the sentence that holds the turn's last word."""

    def load(**flags):
        usual = {"verdict": "reader", "wording": "evidence", "reader_model": reader_file}
        own = load_replier(fallback_file, **usual | {"knowledge_file": str(pages)} | flags)
        pinning = Pinning(own.preempt.sheet, own.preempt.embed, by_last_word)
        return replace(own, read=by_last_word, preempt=pinning)

    return load


def visitor_asks(url, text, headers=(), session=requests, **fields):
    body = {"messages": [{"role": "user", "content": text}]} | fields
    return session.post(f"{url}/public/chat", json=body, headers={"Origin": SHOP, **dict(headers)})
