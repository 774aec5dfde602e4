"""The commands and the Python of a release's docs keep working. They run here cut short."""

import io
import re
import shlex
import sys
import threading
from contextlib import contextmanager
from pathlib import Path

import pytest
import requests
import uvicorn
from parlai.core.script import superscript_main

from cdg_parlai import cli
from tests import days, documented, films, personas, studies
from tests.serving import wait_until

ROOT = Path(__file__).parents[1]
STORED = ROOT / "tests" / "release" / "e30e4c8"
PROGRAMS = (STORED / "documented.txt").read_text().partition("\n")[2].split("\n\n")
_OWN = "-t cdg_parlai:from_file --cdg-file examples/questions"
ADDED = {  # since the release, in an order in which they can run
    "parlai train_model -t cdg_parlai:dailydialog_cg -m cdg_parlai:ctrl": "dailydialog_cg_ctrl",
    "parlai train_model -t cdg_parlai:dailydialog_cg -m cdg_parlai:dcg -o cdg_parlai/dcg/frozen "
    "-mf models/frozen/model": "-mf models/frozen/model",
    "cdg-parlai report --models models/dailydialog_cg_ctrl/model models/frozen/model "
    "--names CTRL DCG": "CTRL",
    "cdg-parlai passages examples/help": "Files read: 12. Skipped: 0.",
    "parlai eval_model -mf zoo:cdg_parlai/fallback/model --knowledge-file examples/help "
    f"{_OWN}.csv --cdg-split none": "needlessly_refused",
    "parlai train_model -m cdg_parlai:reader --init-model zoo:cdg_parlai/reader/model "
    f"-mf models/reader/model -lr 2e-4 {_OWN}_valid.jsonl "
    "--cdg-documents examples/help": "eval: test",
    "cdg-parlai crowd likert --study study --models zoo:cdg_parlai/dailydialog/model "
    '"zoo:cdg_parlai/dailydialog/model --guidance 2"': "Raters who count: 1",
}
QUESTION = "How much is express delivery?"
SHORTER = {
    "train_model": "-tstep 1 -bs 2 -vme 2 --label-truncate 8",
    "eval_model": "-ne 2",
    "report": "-ne 2 --grid-contexts 1",
    "calibrate": "-ne 8 --passages 1",
    "crowd": "-ne 2 --raters 1 --port 0",
    "serve": "--port 0",
}


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setenv("PARLAI_DATAPATH", str(tmp_path / "data"))
    films.write(tmp_path / "data" / "cmu_dog")
    personas.write(tmp_path / "data" / "ConvAI2")
    days.write(tmp_path / "data" / "dailydialog")
    Path("examples").symlink_to(ROOT / "examples")
    Path("notes.txt").write_text("Ada sails home.")
    Path("pooled.py").write_bytes((STORED / "pooled.py.txt").read_bytes())


@pytest.fixture
def run(request, monkeypatch, backbones, reader):
    """Runs a command in this process. A new model gets a tiny backbone."""
    tiny = {
        "cdg_parlai:mae": reader["t5"],
        "cdg_parlai:classifier": reader["encoder"],
        "cdg_parlai:fallback": f"{backbones['llama']} --knowledge-truncate 64",
    }

    def run_command(line):
        program, *words = shlex.split(line)
        words += SHORTER.get(words[0], "").split()
        if "-m" in words and "--init-model" not in words:
            backbone = tiny.get(words[words.index("-m") + 1], backbones["llama"])
            words += ["--backbone", *backbone.split()]
        if words[0] == "report":
            words += ["--language-model", backbones["gpt2"]]
            words += ["--grid-contexts", "0"] if "zoo:" in line else []
        if words[0] == "report" and "zoo:" not in line and "--judge-model" not in line:
            words += ["--metrics", "language"]  # one report with the zoo's judges is enough
        if "meteor" in line:
            request.getfixturevalue("wordnet")
        if words[0] == "crowd":
            pytest.importorskip("cdg_parlai.compat.mephisto", reason="run: make crowd")
            monkeypatch.setattr("cdg_parlai.crowdsourcing.launch.run", rate_unevenly)
        monkeypatch.setattr(sys, "argv", [program, *words])
        monkeypatch.setattr(sys, "stdin", io.StringIO(f"{QUESTION}\n"))
        (superscript_main if program == "parlai" else cli.main)()

    return run_command


@pytest.fixture
def while_serving(monkeypatch):
    """Makes a server stop once `visit` has had its address."""
    serve = uvicorn.Server.run

    @contextmanager
    def running(server, sockets):
        (thread := threading.Thread(target=serve, args=(server, sockets))).start()
        try:
            wait_until(lambda: server.started)
            yield f"http://127.0.0.1:{sockets[0].getsockname()[1]}"
        finally:
            server.should_exit = True
            thread.join()

    def arrange(visit):
        def serve_one_visit(server, sockets):
            with running(server, sockets) as address:
                visit(address)

        monkeypatch.setattr(uvicorn.Server, "run", serve_one_visit)

    return arrange


@pytest.mark.parametrize("program", PROGRAMS, ids=["corpora", "own data", "documents"])
def test_the_commands_run(program, run, while_serving, capsys, logged):
    body = {"messages": [{"role": "user", "content": QUESTION}]}
    while_serving(lambda url: print(requests.post(f"{url}/v1/chat/completions", json=body).text))
    for line in program.strip().splitlines():
        command, sign = line.split(" => ")
        run(command)
        assert sign in capsys.readouterr().out + "\n".join(logged), command
        logged.clear()


def test_the_newer_commands_run(run, capsys, logged):
    for command, sign in ADDED.items():
        run(command)
        assert sign in capsys.readouterr().out + "\n".join(logged), command
        logged.clear()


def rate_unevenly(study, *_):
    studies.rate(study, "Ada", lambda block: block.expected or 1 + block.item % 2)


def test_the_python_runs(capsys):
    exec((STORED / "api.py.txt").read_text(), {})
    _, answer, probability, scores = capsys.readouterr().out.splitlines()
    assert "nine" in answer.lower()
    assert float(probability) < 0.6  # the threshold that it sets
    assert scores.startswith("{'emotion': 0.9")


def test_the_openai_client_gets_a_question(run, while_serving):
    names, program = {}, (STORED / "client.py.txt").read_text()
    while_serving(lambda url: exec(program.replace("http://127.0.0.1:8000", url), names))
    run("cdg-parlai serve -mf zoo:cdg_parlai/dailydialog/model")
    assert "?" in names["completion"].choices[0].message.content


def test_today_s_docs_show_no_program_that_is_not_run_here():
    docs = set(ROOT.glob("docs/*.md")) - {ROOT / "docs" / "website.md"}  # it has its own test
    pages = "\n".join(page.read_text() for page in [ROOT / "README.md", *sorted(docs)])
    shown = re.findall(
        r"^ *(?:env \S+ )?((?:cdg-)?parlai [a-z].*)", pages.replace("\\\n", ""), re.M
    )
    run = [shlex.split(line) for line in (STORED / "documented.txt").read_text().splitlines()[1:]]
    run += map(shlex.split, [*ADDED, *documented.COMMANDS])
    commands = [shlex.split(line) for line in shown if "MODEL" not in line]
    assert len(commands) > 30
    assert [each for each in commands if not any(r[: len(each)] == each for r in run)] == []
    python = [(STORED / f"{name}.py.txt").read_text() for name in ("client", "api")]
    assert re.findall("```python\n(.*?)```", pages, re.S) == python
    assert Path("pooled.py").read_text() == (ROOT / "examples/own_method/pooled.py").read_text()
