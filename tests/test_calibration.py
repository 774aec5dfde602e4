"""`cdg-parlai calibrate` changes a threshold, and destroys nothing."""

import json
import shutil
from pathlib import Path

import pytest
import torch

from cdg_parlai import CdgError
from cdg_parlai.engine.checkpoint import Checkpoint
from cdg_parlai.evaluation.calibrate import Calibrate


@pytest.fixture
def calibrate(film_task):
    return lambda model, **flags: Calibrate.main(
        model_file=str(model), num_examples=32, **film_task | flags
    )


@pytest.fixture
def model(fallback_file, tmp_path):
    return shutil.copytree(Path(fallback_file).parent, tmp_path / "own") / "model"


@pytest.fixture(scope="module")
def fully_tuned(train_fallback):
    return train_fallback(
        tuning="full",
    )


def defaults(model):
    return json.loads(Path(f"{model}.opt").read_bytes())


def test_only_the_threshold_changes_even_in_int8(calibrate, fully_tuned):
    weights, before = Path(fully_tuned).read_bytes(), defaults(fully_tuned)
    threshold = calibrate(fully_tuned, quantize="int8", inference="topk")
    assert Path(fully_tuned).read_bytes() == weights
    assert defaults(fully_tuned) == before | {"answerable_threshold": threshold}


def test_a_tuned_backbone_that_runs_in_int8_is_saved_as_it_was_trained(load, fully_tuned, tmp_path):
    load(fully_tuned, quantize="int8", no_cuda=True).save(str(tmp_path / "model"))
    stored, copy = map(Checkpoint.load, (fully_tuned, tmp_path / "model"))
    torch.testing.assert_close(copy.weights, stored.weights, atol=0, rtol=0)


def test_save_to_refuses_another_model_and_renews_its_own_copy(
    calibrate, model, model_file, tmp_path
):
    other = shutil.copytree(Path(model_file).parent, tmp_path / "other") / "model"
    before = other.read_bytes(), defaults(other)
    with pytest.raises(CdgError, match=f"--save-to {other} is taken"):
        calibrate(model, save_to=str(other))
    assert (other.read_bytes(), defaults(other)) == before

    copy = tmp_path / "copy"
    for limit in ("max_refused", "max_answered"):
        threshold = calibrate(model, save_to=str(copy), **{limit: 0.0})
        assert defaults(copy)["answerable_threshold"] == threshold
    assert copy.read_bytes() == model.read_bytes()
    assert defaults(model)["answerable_threshold"] == 0.5


def test_the_settings_that_a_threshold_depends_on_are_kept_with_it(calibrate, model, load):
    threshold = calibrate(model, passages=5, text_truncate=20)
    loaded = load(model).opt
    assert (loaded["answerable_threshold"], loaded["passages"]) == (threshold, 5)
    assert loaded["text_truncate"] == 20


def test_a_threshold_that_would_be_ignored_is_refused(calibrate, model):
    with pytest.raises(CdgError, match="add --control-decoding bottleneck"):
        calibrate(model, control_decoding="unhindered")


def test_a_calibration_does_not_reach_into_further_training(calibrate, train_fallback):
    calibrated, plain = (train_fallback() for _ in range(2))
    calibrate(calibrated, history_size=1)
    for each in (calibrated, plain):
        train_fallback(
            model_file=each,
            max_train_steps=6,
        )
    assert defaults(f"{calibrated}.checkpoint") == defaults(f"{plain}.checkpoint")
