"""One declaration gives a setting its flag, its check and its place in files and keys."""

import json
from dataclasses import dataclass
from pathlib import Path

import pytest

from cdg_parlai import CdgError
from cdg_parlai.agents.dcg import DcgAgent
from cdg_parlai.core.settings import REPLY, TRAINING, WEIGHTS, Setting
from cdg_parlai.methods.dcg_method import DcgMethod
from cdg_parlai.reporting.command import Report


@dataclass(frozen=True)
class Spiced(DcgMethod):
    NAME = "spiced"

    guidance: float = 1.0
    shape: int = Setting(1, WEIGHTS).means("")
    heat: float = Setting(0.5, TRAINING, within=(0, 1)).means("")
    salt: str = Setting("no", REPLY, kept=True, needs={"inference": "greedy"}).means("")


class SpicedAgent(DcgAgent):
    METHOD = Spiced


@pytest.fixture(scope="module")
def spiced(train):
    flags = {"model": f"{__name__}:SpicedAgent", "max_train_steps": 1}
    return lambda **more: train(**flags | more)


def test_a_restated_default_keeps_its_rule():
    assert Spiced().guidance == 1
    with pytest.raises(CdgError, match="--guidance is -1; it should be from 0 to 100"):
        Spiced(guidance=-1)


def test_a_range_is_checked(spiced):
    with pytest.raises(CdgError, match=r"--heat is 2\.0; it should be from 0 to 1"):
        spiced(heat=2)


def test_a_role_says_what_a_model_keeps_and_what_may_change(spiced, load, warnings):
    model = spiced(shape=3, heat=0.1, salt="some")
    stored = json.loads(Path(f"{model}.opt").read_bytes())
    assert [stored.get(name) for name in ("shape", "heat", "salt")] == [3, None, "some"]
    with pytest.raises(CdgError, match="trained with --shape 3, not 4"):
        load(model, shape=4)
    with pytest.raises(CdgError, match=r"other settings: --heat was 0\.1 and is now 0\.2\. Put"):
        spiced(model_file=model, shape=3, heat=0.2, salt="more")
    load(model, salt="more", inference="topk")
    assert "--salt has no effect with --inference topk" in warnings


def test_a_report_s_cache_and_comparison_cover_it(spiced, tmp_path):
    models = [model := spiced(), f"{model} --salt more"]
    found = Report.main(
        models=models, out=str(tmp_path), metrics="", num_examples=1, grid_contexts=0
    )
    assert found["comparisons"][0]["caveat"] == "Their decoding differs: --salt no against more."
    assert len(list((tmp_path / "cache").iterdir())) == 2
