import pytest

from cdg_parlai.retrieval.reading import Limits, read_file


@pytest.fixture
def passages(tmp_path):
    """Of one file among others. `content` is its text, or a function that saves it."""

    def read(name, content, is_alone=False):
        (file := tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        content(file) if callable(content) else file.write_bytes(content.encode())
        return read_file(file, name, is_alone, Limits())

    return read


@pytest.fixture
def read(passages):
    return lambda *asked: [(each.section, each.text) for each in passages(*asked)]
