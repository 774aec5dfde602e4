import json
from pathlib import Path

import pytest
import torch
import transformers
from parlai.core.agents import create_agent
from parlai.core.worlds import create_task
from parlai.scripts.train_model import setup_args

from benchmarks import plain_reference
from cdg_parlai import CdgError
from cdg_parlai.agents.dcg import DcgAgent
from cdg_parlai.compat import train_loop
from cdg_parlai.compat.schedule import learning_rate
from cdg_parlai.engine import hardware
from cdg_parlai.engine.checkpoint import Checkpoint


def weights(model_file):
    saved = Checkpoint.load(f"{model_file}.checkpoint").weights
    return torch.cat([weight.flatten() for weight in saved.values()])


def stats(model_file):
    return json.loads(Path(f"{model_file}.trainstats").read_text())


@pytest.mark.parametrize("family", ["gpt2", "llama", "neox"])
def test_training_changes_the_prompts_and_never_the_backbone(backbones, family):
    opt = setup_args().parse_kwargs(
        task="cdg_parlai:sample", model="cdg_parlai:dcg", backbone=backbones[family], batchsize=2
    )
    agent = create_agent(opt)
    before = {name: weight.clone() for name, weight in agent.model.state_dict().items()}
    world = create_task(opt, agent)
    for _ in range(2):
        world.parley()
    after = agent.model.state_dict()
    changed = {name for name in before if not torch.equal(before[name], after[name])}
    assert changed == {name for name in before if not name.startswith("backbone.")}


def test_training_lowers_the_validation_perplexity(train):
    model = train(
        max_train_steps=80,
        validation_every_n_steps=4,
        validation_max_exs=16,
        validation_patience=-1,
        learningrate=0.02,
    )
    reports = stats(model)["valid_reports"]
    assert stats(model)["final_valid_report"]["ppl"] == min(report["ppl"] for report in reports)
    assert reports[-1]["ppl"] < reports[0]["ppl"]


def test_one_seed_gives_one_run(train):
    first, again, other = (weights(train(seed=seed)) for seed in (1, 1, 2))
    assert torch.equal(first, again)
    assert not torch.equal(first, other)


def test_a_finished_run_trains_on_only_when_its_limit_is_raised(train):
    model = train()
    finished = weights(model)
    assert torch.equal(weights(train(model_file=model)), finished)
    assert not torch.equal(weights(train(model_file=model, max_train_steps=6)), finished)


def test_a_run_whose_settings_changed_is_refused_and_left_whole(train):
    model = train()
    files = {file: file.read_bytes() for file in Path(model).parent.iterdir()}
    with pytest.raises(CdgError, match="--pseudo-combinations was 2 and is now 3"):
        train(model_file=model, pseudo_combinations=3)
    with pytest.raises(CdgError, match="exists and is not being resumed"):
        train(model_file=model, load_from_checkpoint=False)
    assert files == {file: file.read_bytes() for file in Path(model).parent.iterdir()}


def test_the_bare_command_names_a_file_validates_stops_and_says_how_to_chat(
    train, tmp_path, monkeypatch, capsys
):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(train_loop, "MOST_DEFAULT_STEPS", 7)
    train(model_file=None, max_train_steps=None)
    model = "models/sample_dcg/model"
    assert [report["train_steps"] for report in stats(model)["valid_reports"]] == [2, 4, 6, 7]
    assert f"parlai interactive -mf {model} --attributes emotion=" in capsys.readouterr().out


def test_a_small_task_gets_a_few_passes_by_default(train, monkeypatch):
    monkeypatch.setattr(train_loop, "FEWEST_DEFAULT_STEPS", 1)
    model = train(max_train_steps=None, batchsize=27, cdg_train_share=0.125)
    assert stats(model)["train_steps"] == 10  # of 54 examples


def test_the_adapter_is_trained_and_saved_only_when_asked_for(train):
    adapted, plain = (Checkpoint.load(train(tuning=t)).weights for t in ("adapter", "prompts"))
    assert set(plain) < set(adapted)
    assert all(adapted[name].any() for name in set(adapted) - set(plain))


def test_an_epoch_limit_replaces_the_default_one(train):
    assert stats(train(max_train_steps=None, num_epochs=0.05))["train_steps"] == 6  # of 432 / 4


def test_init_model_starts_from_its_weights_and_architecture(train, model_file):
    model = train(init_model=model_file, learningrate=0, task_prompt_length=None)
    assert torch.equal(weights(model), weights(model_file))
    assert stats(model)["train_steps"] == 4


def test_a_mistyped_init_model_is_refused(train):
    with pytest.raises(CdgError, match="--init-model nowhere/model does not exist"):
        train(init_model="nowhere/model")


def test_update_freq_adds_batches_up(train):
    # Equal reply lengths and no random draws make two half batches the same as a whole one.
    same = {
        "label_truncate": 3,
        "attribute_dropout": 0,
        "pseudo_combinations": 0,
        "optimizer": "sgd",
    }
    whole, halves = train(batchsize=4, **same), train(batchsize=2, update_freq=2, **same)
    torch.testing.assert_close(weights(whole), weights(halves), atol=1e-7, rtol=0)


@pytest.mark.parametrize(
    "flags",
    [
        {"loss_span": "history-and-reply"},
        {"disentanglement_weight": 0},
        {"disentanglement_score": "mean"},
        {"pseudo_changes": "any"},
        {"attribute_dropout": 0.5},
        {"attribute_position": "prefix"},
        {"attribute_prompt": "mlp"},
        {"attribute_prompt_length": 30},
        {"task_prompt_init": "random"},
        {"turn_format": "eos"},
        {"betas": "0.5,0.9"},
        {"weight_decay": 0.1},
        {"gradient_clip": 0.01},
        {"lr_scheduler": "cosine"},
        {"dtype": "fp16"},
    ],
    ids=str,
)
def test_each_training_flag_changes_the_run(any_precision, train, usual_weights, flags):
    assert not torch.equal(weights(train(**flags)), usual_weights)


@pytest.fixture(scope="module")
def usual_weights(train):
    return weights(train())


def test_a_loss_that_is_not_finite_stops_the_run_before_it_is_saved(train, tmp_path):
    with pytest.raises(CdgError, match="not finite"):
        train(learningrate=1e30, model_file=str(tmp_path / "model"))
    assert not (tmp_path / "model").exists()


@pytest.mark.parametrize(
    ("scheduler", "step", "progress", "expected"),
    [
        ("none", 1, 0.0, 0.5),
        ("none", 50, 0.5, 1.0),
        ("linear", 75, 0.75, 0.25),
        ("cosine", 50, 1 / 3, 0.75),
        ("invsqrt", 12, 0.5, 0.5),
    ],
)
def test_schedules(scheduler, step, progress, expected):
    opt = {"learningrate": 1, "warmup_updates": 3, "warmup_rate": 0, "invsqrt_lr_decay_gamma": -1}
    rate = learning_rate(opt | {"lr_scheduler": scheduler}, step, progress)
    assert rate == pytest.approx(expected)


def test_running_out_of_memory_names_the_flag_to_lower(train, monkeypatch):
    monkeypatch.setattr("cdg_parlai.methods.dcg.score_spans", lambda *_: torch.empty(2**50))
    with pytest.raises(CdgError, match=r"ran out of memory.*--tokens-per-pass"):
        train()


def test_a_gradient_that_is_not_finite_never_reaches_a_checkpoint(train, monkeypatch):
    model = train()
    before = weights(model)
    monkeypatch.setattr(torch.nn.utils, "clip_grad_norm_", lambda *_: torch.tensor(torch.nan))
    with pytest.raises(CdgError, match="the gradient is not finite"):
        train(model_file=model, max_train_steps=5)
    assert torch.equal(weights(model), before)


def test_a_precision_that_the_hardware_lacks_is_replaced_with_one_warning(
    train, usual_weights, monkeypatch, warnings
):
    monkeypatch.setattr(hardware, "is_native", lambda dtype, _: dtype == torch.float32)
    assert torch.equal(weights(train(dtype="bf16")), usual_weights)
    assert sum("lacks --dtype bf16" in warning for warning in warnings) == 1


@pytest.mark.parametrize("kind", ["llama", "neox", "encoder", "t5"])
def test_gradient_checkpointing_keeps_less_and_learns_the_same(train, train_judge, backbones, kind):
    def run(**flags):
        kept = []
        with torch.autograd.graph.saved_tensors_hooks(lambda t: kept.append(0) or t, lambda t: t):
            if kind in backbones:
                model = train(backbone=backbones[kind], **flags)
            else:
                model = train_judge("mae" if kind == "t5" else "classifier", **flags)
        return weights(model), len(kept)

    (expected, plain), (found, spared) = run(), run(gradient_checkpointing=True)
    torch.testing.assert_close(found, expected)
    assert spared < plain * 0.75


@pytest.mark.parametrize("position", ["after-history", "prefix"])
def test_a_short_run_reaches_the_same_loss_without_the_fast_paths(
    train, backbones, monkeypatch, position
):
    flags = {"max_train_steps": 30, "validation_max_exs": 16}
    flags |= {"attribute_position": position, "learningrate": 0.02, "tuning": "prompts"}
    flags |= {"disentanglement_weight": 0.1}  # a larger one raises a tiny model's perplexity
    fast = stats(train(**flags))["best_valid"]
    model = transformers.AutoModelForCausalLM.from_pretrained(backbones["gpt2"]).eval()

    def plain_step(agent, batch):
        agent.zero_grad()
        turns = agent.prepare_for_training(agent.read(batch.messages)[1])
        plain_reference.backward(model, agent.model, turns)
        agent.update_params()

    monkeypatch.setattr(DcgAgent, "train_step", plain_step)
    plain, untrained = (
        stats(train(**flags | each))["best_valid"] for each in ({}, {"learningrate": 0})
    )
    assert abs(plain - fast) < (untrained - fast) / 10
