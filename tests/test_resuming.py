"""A run that is killed, crowded out or short of disk loses nothing, and hides nothing."""

import errno
import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path
from unittest import mock

import pytest
import torch
from parlai.core.logs import ClearMLLogger
from parlai.core.worlds import BatchWorld
from parlai.scripts import train_model

from cdg_parlai import CdgError
from cdg_parlai.compat import train_loop
from tests.test_training import stats, weights

EXAMPLES = Path(__file__).parents[1] / "examples"


class Killed(BaseException):
    pass


def before_call(monkeypatch, owner, method, call, action):
    original, calls = getattr(owner, method), iter(range(1, 10_000))

    def intercepted(*args, **kwargs):
        if next(calls) == call:
            action()
        return original(*args, **kwargs)

    monkeypatch.setattr(owner, method, intercepted)


def die():
    raise Killed


def validations(model):
    return [
        (each["train_steps"], each["ppl"], each["f1"]) for each in stats(model)["valid_reports"]
    ]


SAMPLED = {"max_train_steps": 7, "validation_every_n_steps": 3, "update_freq": 2}
SAMPLED |= {"inference": "nucleus", "skip_generation": False, "validation_max_exs": 8}


@pytest.fixture(scope="module")
def unbroken(train):
    return train(**SAMPLED)


@pytest.mark.parametrize(
    ("owner", "method", "call"),
    [
        (BatchWorld, "parley", 2),  # before any checkpoint
        (BatchWorld, "parley", 12),  # between the two batches of an update
        *((torch, "save", call) for call in (1, 2, 3, 4, 6)),  # while writing each file
        (json, "dump", 1),  # leaving ParlAI's own statistics cut short
        *((train_loop.TrainLoop, "_run_eval", call) for call in (1, 2, 3)),  # in each validation
    ],
)
def test_a_killed_run_ends_as_an_unbroken_one(
    train, unbroken, tmp_path, monkeypatch, owner, method, call
):
    model = str(tmp_path / "model")
    with monkeypatch.context() as patch:
        before_call(patch, owner, method, call, die)
        with pytest.raises(Killed):
            train(model_file=model, **SAMPLED)
    train(model_file=model, **SAMPLED)
    assert torch.equal(weights(model), weights(unbroken))
    assert validations(model) == validations(unbroken)
    assert [step for step, *_ in validations(model)] == [3, 6, 7]


def test_a_run_that_reached_its_cutoff_stays_ended(train, capsys):
    flags = {"validation_cutoff": 1e9, "validation_every_n_steps": 2}
    model = train(model_file=train(**flags), **flags)
    assert stats(model)["train_steps"] == 2
    assert capsys.readouterr().out.count("Nothing was trained: this run had ended at step 2") == 1


def test_a_second_training_on_one_file_is_refused(train, tmp_path, monkeypatch):
    model, refusals = str(tmp_path / "model"), []

    def train_beside_it():
        with pytest.raises(CdgError) as refusal:
            train(model_file=model, seed=2)
        refusals.append(str(refusal.value))

    alone = weights(train())
    before_call(monkeypatch, BatchWorld, "parley", 2, train_beside_it)
    assert torch.equal(weights(train(model_file=model)), alone)
    assert refusals[0].startswith(f"another command is writing {model};")


def test_a_kill_in_a_save_frees_the_file_and_leaves_no_draft_for_long(train, tmp_path):
    model = tmp_path / "model"
    script = f"""if True:
        import os
        from pathlib import Path
        from cdg_parlai.core.saving import owning, replacing
        with owning(Path("{model}.lock")), replacing("{model}.checkpoint"):
            os.kill(os.getpid(), 9)
    """
    assert subprocess.call([sys.executable, "-c", script]) == -9
    (neighbour := tmp_path / "model.v2.77.tmp").touch()
    assert len(list(tmp_path.glob("*.tmp"))) == 2
    train(model_file=str(model))
    assert list(tmp_path.glob("*.tmp")) == [neighbour]


def test_an_edited_file_is_not_taken_for_the_one_that_was_trained_on(train, tmp_path):
    file = Path(shutil.copy(EXAMPLES / "support.csv", tmp_path))
    flags = {"task": "cdg_parlai:from_file", "cdg_file": str(file)}
    model = train(**flags)
    header, *rows = file.read_text().splitlines()
    file.write_text("\r\n".join([header, "", *rows]))  # saved again, with the same examples
    assert stats(train(model_file=model, max_train_steps=5, **flags))["train_steps"] == 5

    file.write_text(file.read_text().replace("monstera", "fern", 1))
    with pytest.raises(CdgError, match=f"{file} has changed .* add --init-model {model}"):
        train(model_file=model, max_train_steps=5, **flags)
    assert stats(train(init_model=model, **flags))["train_steps"] == 4


def test_edited_documents_are_changed_data_too(train_fallback, tmp_path):
    folder = shutil.copytree(EXAMPLES / "help", tmp_path / "help")
    flags = {"task": "cdg_parlai:from_file", "cdg_file": str(EXAMPLES / "questions_valid.jsonl")}
    flags |= {"cdg_documents": str(folder), "max_train_steps": 1}
    model = train_fallback(**flags)
    (folder / "delivery.md").unlink()
    with pytest.raises(CdgError, match="has changed since"):
        train_fallback(model_file=model, **flags)


def test_a_new_run_takes_nothing_from_a_deleted_model(train, load):
    model = train(tuning="prompts", guidance=7)
    for name in (model, f"{model}.checkpoint"):
        Path(name).unlink()
    loaded = load(train(model_file=model)).opt
    assert (loaded["tuning"], loaded["guidance"]) == ("adapter", 2)


def one_line(error, pattern):
    assert error.value.__suppress_context__
    assert re.fullmatch(pattern, str(error.value))


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that is always full")
@pytest.mark.parametrize("name", ["model.checkpoint.{pid}.tmp", "model.trainstats", "model.test"])
def test_a_full_disk_is_named_and_the_run_resumes(train, tmp_path, monkeypatch, name):
    model, full = train(model_file=str(tmp_path / "model")), name.format(pid=os.getpid())

    def fill():
        (tmp_path / full).unlink(missing_ok=True)
        (tmp_path / full).symlink_to("/dev/full")

    before_call(monkeypatch, BatchWorld, "parley", 1, fill)
    with pytest.raises(CdgError) as error:
        train(model_file=model, max_train_steps=6)
    one_line(error, f"cannot write {tmp_path}.*: No space left on device; .*checkpoint is kept.*")
    (tmp_path / full).unlink(missing_ok=True)
    assert stats(train(model_file=model, max_train_steps=6))["train_steps"] == 6


def test_a_read_only_folder_is_named_before_any_work(train, tmp_path, monkeypatch):
    mkdir = Path.mkdir

    def refuse(path, *args, **kwargs):  # permissions would not stop root
        if path.name == "new":
            raise OSError(errno.EROFS, os.strerror(errno.EROFS), str(path))
        mkdir(path, *args, **kwargs)

    monkeypatch.setattr(Path, "mkdir", refuse)
    with pytest.raises(CdgError) as error:
        train(model_file=str(tmp_path / "new" / "model"))
    one_line(error, f"cannot write {tmp_path}/new: Read-only file system; nothing was saved yet")


def test_clearml_gets_its_last_upload(train, monkeypatch):
    monkeypatch.setattr(train_model, "ClearMLLogger", logger := mock.Mock())
    logger.add_cmdline_args = ClearMLLogger.add_cmdline_args
    model = train(clearml_log=True)
    logger.return_value.upload_artifact.assert_called_once_with("dictionary", f"{model}.dict")
