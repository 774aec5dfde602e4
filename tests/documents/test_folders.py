"""A folder with its links and its bad files, and the command that shows what was read."""

import json
import os
import zipfile
import zlib

import pytest

from cdg_parlai import CdgError, cli
from cdg_parlai.core.digests import path_digest
from cdg_parlai.retrieval.passages import read_each, read_passages
from cdg_parlai.retrieval.reading import Limits


def pdf(content=b"", trailer=b""):
    stream = zlib.compress(content)
    return (
        b"%%PDF-1.4\n1 0 obj <</Type/Catalog/Pages 2 0 R>> endobj\n"
        b"2 0 obj <</Type/Pages/Kids[3 0 R]/Count 1>> endobj\n"
        b"3 0 obj <</Type/Page/Parent 2 0 R/MediaBox[0 0 600 800]/Contents 4 0 R>> endobj\n"
        b"4 0 obj <</Length %d/Filter/FlateDecode>> stream\n%s\nendstream endobj\n"
        b"trailer <</Root 1 0 R %s>>\n%%%%EOF" % (len(stream), stream, trailer)
    )


def problems(folder, **limits):
    """Of each file but one that comes last, and is read all the same."""
    (folder / "zz.txt").write_text("We sell tea.")
    *others, last = read_each("", str(folder), Limits(**limits))
    assert [each.text for each in last.passages] == ["We sell tea."]
    assert not any(each.passages for each in others)
    return {each.file: each.problem.removeprefix(f"{folder / each.file}") for each in others}


def test_a_bad_file_is_named_with_its_cause_and_the_rest_is_read(tmp_path):
    lock = b"/ID[(a)(a)]/Encrypt<</Filter/Standard/V 1/R 2/P -4/O(%s)/U(%s)>>" % (
        b"o" * 32,
        b"u" * 32,
    )
    files = {
        "old.txt": (b"caf\xe9", "line 1 is not UTF-8"),
        "empty.md": (b"", "it is empty"),
        "logo.png": (b"PNG", "is not one of .txt"),
        "old.doc": (b"", "save it as .docx"),
        "cut.pdf": (b"%PDF-1.4\n1 0 obj", "is damaged"),
        "locked.pdf": (pdf(trailer=lock), "is encrypted"),
        "large.pdf": (pdf(b" " * 2_000_000), "unpacked, holds over 1 MB"),
        "cut.docx": (b"PK\x03\x04", "is damaged"),
        "locked.xlsx": (b"\xd0\xcf\x11\xe0", "is encrypted"),
        "large.csv": (b"a" * 2_000_000, "holds over 1 MB"),
        "cut.json": (b'{"articles": [', "is not one whole JSON value"),
        "package.json": (b'{"name": "a"}', "holds no Zendesk articles"),
        "deep.html": (b"<div>" * 3000, "is nested too deeply"),
    }
    for name, (content, _) in (
        files | {".notes.txt": (b"Secret.", ""), "~$a.docx": (b"", "")}
    ).items():
        (tmp_path / name).write_bytes(content)
    with zipfile.ZipFile(tmp_path / "large.docx", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("word/document.xml", " " * 2_000_000)
    os.mkfifo(tmp_path / "pipe.txt")
    causes = {name: cause for name, (_, cause) in files.items()}
    causes |= {"large.docx": "unpacked, holds over 1 MB", "pipe.txt": "is not a regular file"}
    found = problems(tmp_path, megabytes=1)
    assert {
        name: causes[name] if causes[name] in each else each for name, each in found.items()
    } == causes


def test_a_file_that_would_hang_or_fill_the_memory_is_stopped(tmp_path):
    (tmp_path / "slow.pdf").write_bytes(pdf(b"q Q " * 10_000_000))
    assert problems(tmp_path, most_seconds=1) == {"slow.pdf": " takes over 1 s to read; split it"}
    (tmp_path / "slow.pdf").write_bytes(pdf(b" " * 200_000_000))
    assert "takes over 200 MB of memory" in problems(tmp_path, memory_megabytes=200)["slow.pdf"]


def test_links_are_followed_only_inside_the_folder_and_each_file_is_read_once(tmp_path, warnings):
    for name in ("help/.store/fees.txt", "help/real/map.txt", "private/pay.txt"):
        (tmp_path / name).parent.mkdir(parents=True)
        (tmp_path / name).write_text("We sell tea.")
    links = {"current": ".store", "again": "real", "loop": ".", "gone": "nowhere"}
    links |= {"staff": "../private", "pay.txt": "../private/pay.txt"}
    for name, target in links.items():
        (tmp_path / "help" / name).symlink_to(target)
    found = read_passages("", str(tmp_path / "help"))
    assert [each.file for each in found] == ["current/fees.txt", "real/map.txt"]
    causes = [
        "gone cannot be opened",
        "pay.txt is a link that leaves",
        "staff is a link that leaves",
    ]
    assert all(cause in notice for cause, notice in zip(causes, warnings, strict=True))
    before = path_digest(tmp_path / "help")
    (tmp_path / "help/.store/fees.txt").write_text("We sell cake.")
    assert path_digest(tmp_path / "help") != before


def test_nothing_to_read_is_an_error_with_its_cause(tmp_path):
    (tmp_path / "a.docx").write_text("Hi.")
    for path, cause in (("", "holds no text"), ("a.docx", "is damaged"), ("b", "there is none")):
        with pytest.raises(CdgError, match=f"--knowledge-file .*{cause}"):
            read_passages("--knowledge-file", str(tmp_path / path))


def test_the_command_prints_what_was_read_and_what_was_skipped(tmp_path, monkeypatch, capsys):
    (tmp_path / "a.md").write_text("# Tea\n\n- Green\x1b\n- Black")
    (tmp_path / "b.ods").write_text("")
    monkeypatch.chdir(tmp_path)
    (tmp_path / "markdown_it.py").write_text("raise SystemExit")  # a user's file is never run
    monkeypatch.setattr("sys.argv", ["cdg-parlai", "passages", "."])
    cli.main()
    lines = capsys.readouterr().out.splitlines()
    assert lines[:5] == [
        "a.md, passage 1, lines 3 to 4 (Tea)",
        "    - Green",
        "    - Black",
        "",
        "skipped: b.ods cannot be read; save it as .xlsx",
    ]
    assert lines[-1] == "Passages: 1. Files read: 1. Skipped: 2."
    monkeypatch.setattr("sys.argv", ["cdg-parlai", "passages", "a.md", "--json"])
    cli.main()
    assert json.loads(capsys.readouterr().out)["passages"][0]["text"] == "Tea\n- Green\n- Black"
