"""The docs' own commands and code, run as they are written but cut short."""

import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
import requests

ROOT = Path(__file__).parents[1]
SHORTER = {
    "train_model": "-tstep 1 -bs 2 -vme 2 --label-truncate 8",
    "report": "-ne 2 --grid-contexts 1",
    "calibrate": "-ne 8",
    "eval_model": "-ne 2",
    "serve": "--port 0 --loglevel error",
}


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PARLAI_DATAPATH", str(tmp_path / "data"))
    (tmp_path / "examples").symlink_to(ROOT / "examples")


def blocks(page, language):
    return re.findall(f"```{language}\n(.*?)```", (ROOT / "docs" / page).read_text(), re.DOTALL)


def chat_with(command):
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            url = server.stdout.readline().split()[-1]
            body = {"messages": [{"role": "user", "content": "How much is express delivery?"}]}
            assert "Your message" in requests.get(url).text
            return requests.post(f"{url}v1/chat/completions", json=body).text
        finally:
            server.terminate()


@pytest.mark.parametrize(
    ("page", "signs"),
    [
        ("own-data.md", ["never occurs: playful + apologise", '"content":', "tone_acc"]),
        ("baselines.md", ["models/pooled/model\n  task", "emotion_acc"]),
        ("documents.md", ["from delivery.md, passage", "£8.95", "verdict_acc", "Chat with"]),
    ],
)
def test_a_tutorials_commands_run(page, signs, monkeypatch, backbones):
    shown = ""
    for line in "".join(blocks(page, "sh")).replace("\\\n", "").splitlines():
        line, *path = re.split(r"^env PYTHONPATH=(\S+) ", line)[::-1]
        monkeypatch.setenv("PYTHONPATH", path[0] if path else "")
        program, verb, *flags = shlex.split(line)
        command = [Path(sys.executable).with_name(program), verb, *flags]
        command += SHORTER.get(verb, "").split()
        if {"cdg_parlai:dcg", "pooled:PooledAgent"} & set(flags):  # the slowest to reply
            command += ["--backbone", backbones["llama"]]
        if verb == "serve":
            shown += chat_with(command)
            continue
        typed = "How much is express delivery?\n"
        done = subprocess.run(command, input=typed, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        shown += done.stdout + done.stderr
    assert [sign for sign in signs if sign not in shown] == []


def test_the_python_example_runs(capsys):
    exec(blocks("serving.md", "python")[-1], {})
    assert "nine" in capsys.readouterr().out.lower()
