"""The index on disk spares work, and never changes a result."""

import os
from pathlib import Path

import pytest
import torch

from cdg_parlai.retrieval.isolation import Isolated
from cdg_parlai.retrieval.library import Library
from cdg_parlai.retrieval.passages import read_passages
from cdg_parlai.retrieval.searcher import Searcher

PAGES = {"a.md": "Post is £4.", "b.md": "The code is OKAPI.", "c.md": "We shut at six."}


class Watched:
    """Opens folders, and notes which files are read and which texts embedded."""

    def __init__(self, model, monkeypatch):
        self.searcher = Searcher(model, "none", torch.device("cpu"))
        self._embed, self.identity, read = self.searcher.embed, model, Isolated.read
        self.searcher.embed = self

        def noted(reader, file, *others):
            self.files.append(file.name)
            return read(reader, file, *others)

        monkeypatch.setattr(Isolated, "read", noted)

    def __call__(self, texts):
        self.texts += texts
        return self._embed(texts)

    def open(self, name):
        self.files, self.texts = [], []
        return self.searcher.open("", name)


@pytest.fixture
def watched(reader, monkeypatch, tmp_path):
    monkeypatch.setenv("CDG_INDEX_FOLDER", str(tmp_path / "index"))
    return Watched(reader["encoder"], monkeypatch)


def test_only_a_changed_file_is_read_again_and_a_deleted_one_leaves_no_text(
    watched, folder, tmp_path
):
    watched.open(pages := folder(PAGES))
    watched.open(pages)
    assert (watched.files, watched.texts) == ([], [])
    before = (changed := Path(pages, "a.md")).stat()
    changed.write_text("Post is £5.", encoding="utf-8")
    os.utime(changed, ns=(before.st_atime_ns, before.st_mtime_ns))
    Path(pages, "b.md").unlink()
    kept = watched.open(pages)
    assert (watched.files, watched.texts) == (["a.md"], ["a. Post is £5."])
    fresh = Library(read_passages("", pages), watched)
    ours, plain = (each.retrieve([["Post?"]], 3)[0] for each in (kept, fresh))
    assert {e.passage: e.search_score for e in ours} == pytest.approx(
        {e.passage: e.search_score for e in plain}, abs=1e-5
    )
    (index,) = (tmp_path / "index").iterdir()
    assert b"OKAPI" not in index.read_bytes()
    assert index.stat().st_mode & 0o077 == 0


def test_another_model_gets_its_own_vectors(watched, folder):
    watched.open(pages := folder(PAGES))
    watched.identity = "another"
    watched.open(pages)
    assert (watched.files, len(watched.texts)) == ([], 3)


def test_a_damaged_index_is_built_again(watched, folder, tmp_path):
    passages = watched.open(pages := folder(PAGES)).passages
    next((tmp_path / "index").iterdir()).write_bytes(b"not a database" * 99)
    assert watched.open(pages).passages == passages
    assert len(watched.files) == 3


def test_a_folder_that_cannot_be_written_only_costs_the_index(watched, folder, tmp_path, caplog):
    (tmp_path / "index").write_text("a file in the way")
    assert len(watched.open(folder(PAGES))) == 3
    assert "set CDG_INDEX_FOLDER" in caplog.text
