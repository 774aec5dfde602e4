"""CUDA against the CPU, on tiny random backbones. Nothing here downloads."""

import subprocess
import sys
from pathlib import Path

import pytest
import torch

from cdg_parlai.engine.checkpoint import Checkpoint
from cdg_parlai.engine.decoding import loop as decoding
from cdg_parlai.engine.decoding.constraints import Blocklist, Constraints
from cdg_parlai.engine.decoding.selection import BeamSearch
from tests import tiny
from tests.test_decoding import Guidance, start
from tests.test_fast_path import fast_loss, gradient

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="no CUDA device")
TURNS = [{"text": "I got the job!", "attributes": {"act": "question"}}, {"text": "Hi.\nHi.\nWhy?"}]


@pytest.mark.parametrize("family", ["gpt2", "llama", "neox"])
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.float16])
def test_the_loss_and_its_gradient_are_the_cpus(backbones, family, dtype):
    cpu, gpu = tiny.build(backbones[family])[0], tiny.build(backbones[family], dtype=dtype)[0]
    turns = tiny.turns(cpu.vocabulary)
    assert fast_loss(gpu.cuda(), turns) == pytest.approx(fast_loss(cpu, turns), rel=1e-2)
    assert torch.cosine_similarity(gradient(gpu).cpu(), gradient(cpu), dim=0) > 0.98


@pytest.mark.parametrize("flags", [{}, {"inference": "beam", "beam_size": 3}], ids=str)
def test_replies_are_the_cpus(load, model_file, fallback_file, flags):
    for file in (model_file, fallback_file):
        cpu, gpu = load(file, no_cuda=True, **flags), load(file, **flags)
        assert gpu.model.backbone.device.type == "cuda"
        assert gpu.batch_respond(TURNS) == cpu.batch_respond(TURNS)


@torch.no_grad()
def test_the_host_does_not_wait_between_looks(backbones, monkeypatch):
    dcg = tiny.build(backbones["llama"])[0].cuda()
    stepper = start(dcg, tiny.turns(dcg.vocabulary), Guidance(1))
    constraints = Constraints(Blocklist(dcg.vocabulary, [[5, 6]], dcg.backbone.device), 8, 2)
    review = decoding._review
    monkeypatch.setattr(
        decoding, "_review", lambda *args: (torch.cuda.set_sync_debug_mode(0), review(*args))[1]
    )
    torch.cuda.set_sync_debug_mode("error")
    try:
        replies = decoding.generate(stepper, BeamSearch(2), constraints, max_length=8)
    finally:
        torch.cuda.set_sync_debug_mode(0)
    assert {len(each[0].tokens) for each in replies} == {8}


@pytest.mark.parametrize("dtype", ["bf16", "fp16"])
def test_every_agent_trains_in_half_precision(train, train_fallback, train_judge, dtype):
    flags = {"dtype": dtype, "gradient_checkpointing": True, "max_train_steps": 8}
    files = [train(**flags), train_fallback(**flags), train_judge("classifier", **flags)]
    for file in files + ([train_judge("mae", **flags)] if dtype == "bf16" else []):
        assert all(weight.isfinite().all() for weight in Checkpoint.load(file).weights.values())


def test_parlais_launcher_trains_on_every_gpu(backbones, tmp_path):
    flags = ["-m", "cdg_parlai:dcg", "-t", "cdg_parlai:sample", "-tstep", "3", "-vme", "16"]
    flags += ["--backbone", backbones["gpt2"], "--model-file", str(tmp_path / "model")]
    parlai = Path(sys.executable).with_name("parlai")
    subprocess.run([parlai, "multiprocessing_train", *flags], check=True, timeout=300)
    assert Checkpoint.load(tmp_path / "model.checkpoint").training["updates"] == 3
