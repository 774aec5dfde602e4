import re
from dataclasses import replace
from pathlib import Path

import pytest

from cdg_parlai.core.statements import statements
from cdg_parlai.replying.answer import Reading
from cdg_parlai.replying.excerpts import excerpt
from cdg_parlai.replying.load import load_replier


@pytest.fixture
def folder(tmp_path):
    def write(files):
        for name, text in files.items():
            (file := Path(tmp_path, "pages", name)).parent.mkdir(parents=True, exist_ok=True)
            file.write_text(text, encoding="utf-8")
        return str(tmp_path / "pages")

    return write


def by_last_word(requests, _):
    """A reader that is sure of a sentence with the turn's last word, and unsure of its stem."""
    probabilities, spans = [], []
    for request in requests:
        word = re.findall(r"\w+", turn := request.history[-1])[-1]
        text = request.evidence[0].passage.text if request.evidence else ""
        found = [at for at, span in enumerate(statements(text)) if word in text[slice(*span)]]
        probabilities.append(0.9 if found else 0.3 if word[:3] in text else 0.0)
        spans.append(excerpt(text, found[:1], turn))
    return Reading(probabilities, spans=spans)


@pytest.fixture
def bot(fallback_file, reader_file):
    """A tiny model with every real stage but the reader."""

    def load(**flags):
        usual = {"verdict": "reader", "wording": "evidence", "reader_model": reader_file}
        return replace(load_replier(fallback_file, **usual | flags), read=by_last_word)

    return load
