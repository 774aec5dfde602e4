"""The real `parlai` command, outside the checkout."""

import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

PARLAI = str(Path(sys.executable).with_name("parlai"))


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PARLAI_DATAPATH", str(tmp_path / "data"))


def parlai(*arguments, typed="", status=0):
    done = subprocess.run([PARLAI, *arguments], input=typed, capture_output=True, text=True)
    assert done.returncode == status, done.stderr
    return done.stdout + done.stderr


def test_a_real_backbone_trains_and_chats_by_the_printed_command():
    flags = "--backbone distilbert/distilgpt2 -tstep 2 -vme 2 -bs 2 --label-truncate 8"
    output = parlai("train_model", "-o", "cdg_parlai/dcg/demo", *flags.split())
    assert Path("models/sample_dcg/model.checkpoint").stat().st_size < 20e6
    command = next(line for line in output.splitlines() if "parlai interactive" in line)
    assert parlai(*command.split()[1:], typed="Hello!\n").count("[dcg]:") == 1


def test_the_zoo_s_judges_tell_a_glad_question_from_an_angry_order(load):
    glad = {"emotion": "happiness", "act": "question"}
    for name in ("judge", "mae"):
        agent = load(f"zoo:cdg_parlai/{name}/model")
        yes, no = agent.model.assess([("How lovely! When is it?", glad), ("Get out, now!", glad)])
        assert all(yes["scores"][each] > no["scores"][each] + 0.2 for each in glad)


def test_bad_input_gets_one_line_and_no_traceback(model_file):
    output = parlai("interactive", "-mf", model_file, "--attributes", "mood=glad", status=1)
    assert output.endswith('error: unknown attribute "mood"; this model knows emotion, act\n')
    assert "Traceback" not in output


def test_a_run_resumes_after_a_real_kill(backbones):
    flags = "-t cdg_parlai:sample -m cdg_parlai:dcg -mf model -vme 2 -bs 2 -stim 0.001"
    flags = [*flags.split(), "--backbone", backbones["gpt2"]]
    command = [PARLAI, "train_model", *flags]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as run:
        while run.poll() is None and not Path("model.checkpoint").exists():
            time.sleep(0.01)
        run.kill()
    assert run.returncode == -signal.SIGKILL
    assert "resuming model.checkpoint after step" in parlai("train_model", *flags, "-tstep", "20")


def test_starting_python_imports_nothing_heavy():
    script = "import sys; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert "cdg_parlai.compat.discovery" in modules
    assert not {"torch", "parlai", "numpy"} & set(modules)


def test_a_second_copy_of_parlai_s_training_script_is_refused():
    command = [sys.executable, "-m", "parlai.scripts.train_model", "-m", "cdg_parlai:dcg"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.stderr.endswith("is not supported; run parlai train_model\n")
