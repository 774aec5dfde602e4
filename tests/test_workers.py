"""Two processes on the gloo backend against one, through ParlAI's launchers."""

import subprocess
import sys
from pathlib import Path

import psutil
import pytest
import torch
from parlai.scripts import eval_model, train_model
from parlai.utils import distributed
from parlai.utils.fsdp import JoinableTrainLoop

from cdg_parlai.core.settings import flag
from cdg_parlai.engine.checkpoint import Checkpoint
from tests.documented import TWO_WORKERS

AGENTS = ["dcg", "cat_prompt", "fallback", "classifier"]
BIN = Path(sys.executable).parent


def run_all(trainings, evaluations, folder, workers):
    results = {}
    for name, flags in trainings.items():
        file = str(Path(folder, name, "model"))
        opt = train_model.setup_args().parse_kwargs(
            **flags, batchsize=8 // workers, model_file=file
        )
        loop = (JoinableTrainLoop if workers > 1 else train_model.TrainLoop)(opt)
        loop.train()
        gradients = [w.grad.flatten() for w in loop.agent.model.parameters() if w.grad is not None]
        results[name] = torch.cat(gradients), loop.best_valid
    for name, flags in evaluations.items():
        report = eval_model.EvalModel.main(**flags)
        results[f"{name} report"] = {key: metric.value() for key, metric in report.items()}
    return results


def work(rank, trainings, evaluations, folder, port):
    opt = {"distributed_world_size": 2, "no_cuda": True}
    with distributed.distributed_context(rank, opt, init_method=f"tcp://localhost:{port}"):
        sockets = psutil.Process().net_connections("tcp")
        listening = {each.laddr.ip for each in sockets if each.status == "LISTEN"}
        results = run_all(trainings, evaluations, folder, 2) | {"listening": listening}
        torch.save(results, f"{folder}/{rank}.results")


@pytest.fixture(scope="module")
def runs(backbones, reader, film_task, model_file, fallback_file, judge_file, tmp_path_factory):
    common = {
        "task": "cdg_parlai:sample",
        "backbone": backbones["llama"],
        "dtype": "fp32",
        "no_cuda": True,
        "optimizer": "sgd",
        "learningrate": 0.05,
        "max_train_steps": 3,
        "validation_max_exs": 8,
        "tokens_per_pass": 150,  # so that the workers differ in their number of passes
    }
    replies = {"skip_generation": True}
    trainings = {
        "dcg": replies | {"attribute_dropout": 0.3},
        # Momentum would move a prompt that no worker used, if it got a gradient of zero.
        "cat_prompt": replies | {"momentum": 0.9, "value_prompt_length": 2, "seed": 3},
        "fallback": replies | film_task | {"knowledge_truncate": 100, "text_truncate": 60},
        "classifier": {"backbone": reader["encoder"]},
    }
    trainings = {n: common | {"model": f"cdg_parlai:{n}"} | f for n, f in trainings.items()}
    scored = {"batchsize": 8, "dtype": "fp32", "no_cuda": True}
    judged = {"task": "cdg_parlai:sample", "metrics": "judge", "judge_model": judge_file}
    evaluations = {
        "dcg": scored | judged | {"model_file": model_file},
        "fallback": scored | film_task | {"model_file": fallback_file},
    }
    together, alone = (tmp_path_factory.mktemp(name) for name in ("together", "alone"))
    port = distributed.find_free_port()
    torch.multiprocessing.spawn(work, (trainings, evaluations, str(together), port), nprocs=2)
    shards = [torch.load(together / f"{rank}.results") for rank in range(2)]
    return run_all(trainings, evaluations, alone, 1), shards, alone, together


@pytest.mark.parametrize("agent", AGENTS)
def test_two_workers_train_as_one_does_on_both_their_batches(runs, agent):
    whole, shards, alone, together = runs
    gradient, best = whole[agent]
    assert gradient.abs().max() > 1e-3
    for shard in shards:
        torch.testing.assert_close(shard[agent][0], gradient, rtol=1e-3, atol=1e-5)
        assert shard[agent][1] == pytest.approx(best, rel=1e-4)
    expected, found = (Checkpoint.load(each / agent / "model") for each in (alone, together))
    torch.testing.assert_close(found.weights, expected.weights)


@pytest.mark.parametrize(
    ("agent", "ours"),
    [("dcg", ["emotion_macro_acc", "act_acc"]), ("fallback", ["auroc", "distinct-2+"])],
)
def test_merged_shards_give_the_metrics_of_the_whole(runs, agent, ours):
    whole, *shards = (results[f"{agent} report"] for results in [runs[0], *runs[1]])
    names = [*ours, "exs", "ppl", "f1", "bleu-1"]
    for shard in shards:
        assert [shard[n] for n in names] == pytest.approx([whole[n] for n in names], rel=1e-4)


def test_workers_on_one_machine_listen_on_loopback_alone(runs):
    assert [shard["listening"] for shard in runs[1]] == [{"127.0.0.1"}] * 2


@pytest.fixture(scope="module")
def settings(backbones):
    return {
        "task": "cdg_parlai:sample",
        "model": "cdg_parlai:dcg",
        "backbone": backbones["llama"],
        "dtype": "fp32",
        "optimizer": "sgd",
        "learningrate": 0.5,
        "warmup_updates": 0,
        "max_train_steps": 3,
        "validation_max_exs": 4,
        "skip_generation": True,
    }


def as_worker_flags(settings, model):
    flags = [word for key, value in settings.items() for word in (flag(key), str(value))]
    return [*flags, "--no-cuda", "--batchsize", "4", "--model-file", model]


def assert_as_one_trains(settings, model):
    alone = model.with_name("alone")
    train_model.TrainModel.main(**settings, no_cuda=True, batchsize=8, model_file=str(alone))
    expected = Checkpoint.load(alone).weights
    assert expected["adapter.updates.0.up"].abs().max() > 1e-3  # it starts at zero
    torch.testing.assert_close(Checkpoint.load(model).weights, expected)


def test_multiprocessing_train_gives_the_weights_of_one_process(settings, tmp_path):
    program, *words = TWO_WORKERS.split()
    command = [BIN / program, *words, *as_worker_flags(settings, tmp_path / "model")]
    subprocess.run(command, check=True, timeout=300)
    assert_as_one_trains(settings, tmp_path / "model")


@pytest.mark.recipes
def test_so_do_two_nodes_under_torchrun(settings, tmp_path, monkeypatch):
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo" if sys.platform == "linux" else "lo0")
    launcher = [BIN / "torchrun", "--nnodes", "2", "--master-addr", "127.0.0.1"]
    launcher += ["--master-port", str(distributed.find_free_port())]
    script = [
        "-m",
        "parlai.scripts.distributed_train",
        *as_worker_flags(settings, tmp_path / "model"),
    ]
    nodes = [subprocess.Popen([*launcher, "--node-rank", rank, *script]) for rank in "01"]
    assert [node.wait(300) for node in nodes] == [0, 0]
    assert_as_one_trains(settings, tmp_path / "model")
