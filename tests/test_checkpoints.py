import shutil
from pathlib import Path

import pytest
import torch
import transformers
from parlai.core.agents import create_agent
from parlai.scripts.train_model import TrainLoop, setup_args

from cdg_parlai import CdgError
from cdg_parlai.core.model_files import MODEL_FORMAT as FORMAT
from cdg_parlai.engine.checkpoint import Checkpoint
from cdg_parlai.zoo.build import download
from tests.tiny import GLAD

TURNS = [{"text": "Hello there.", "attributes": GLAD}, {"text": "Is it raining?"}]


@pytest.fixture
def copy(model_file, tmp_path):
    return shutil.copytree(Path(model_file).parent, tmp_path / "moved") / "model"


def test_a_reloaded_model_gives_the_replies_of_the_one_in_training(backbones, load, tmp_path):
    flags = f"-t cdg_parlai:sample -m cdg_parlai:dcg -tstep 3 -vme 2 --dtype fp32 -mf {tmp_path}/m"
    loop = TrainLoop(setup_args().parse_args([*flags.split(), "--backbone", backbones["llama"]]))
    next(loop.train_steps())  # which pauses at the last step's log
    loop.agent.save()
    assert load(tmp_path / "m").batch_respond(TURNS) == loop.agent.batch_respond(TURNS)


def test_a_model_loads_after_it_and_its_backbone_move(load, copy, backbones, tmp_path):
    backbone = shutil.copytree(backbones["gpt2"], tmp_path / "backbone")
    assert load(copy, backbone=str(backbone)).batch_respond(TURNS) == load().batch_respond(TURNS)


@pytest.mark.parametrize("dtype", ["bf16", "fp16"])
def test_a_model_loads_in_another_precision(any_precision, load, dtype):
    def perplexity(agent):
        agent.observe(TURNS[0] | {"eval_labels": ["Hi, how are you?"], "episode_done": True})
        return agent.act()["metrics"]["ppl"].value()

    assert 0 < abs(perplexity(load(dtype=dtype)) / perplexity(load()) - 1) < 0.05


def test_a_checkpoint_holds_only_what_was_trained(model_file):
    content = torch.load(model_file, weights_only=True)
    assert (content["version"], content["training"]) == (4, None)
    parts = {name.split(".")[0] for name in content["weights"]}
    assert parts == {"task_prompt", "conditioner", "adapter"}


def test_a_saved_model_replies_whatever_flags_it_was_trained_with(train, load, tmp_path):
    blocked = tmp_path / "blocked.txt"
    blocked.write_text("word")
    model = train(skip_generation=True, beam_block_list_filename=str(blocked), dtype="bf16")
    blocked.unlink()
    plain = load(train(dtype="bf16")).respond("Hello")
    assert load(model).respond("Hello") == load(f"{model}.checkpoint").respond("Hello") == plain


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: b"",
        lambda data: data[: len(data) // 2],
        lambda data: data[:9000] + bytes([data[9000] ^ 1]) + data[9001:],
    ],
    ids=["empty", "cut", "flipped-bit"],
)
def test_a_damaged_checkpoint_is_named(load, copy, damage):
    copy.write_bytes(damage(copy.read_bytes()))
    with pytest.raises(CdgError, match=f"{copy} is damaged"):
        load(copy)


def test_a_missing_model_file_is_not_replaced_by_an_untrained_model(load, copy):
    copy.unlink()
    with pytest.raises(CdgError, match=f"{copy} does not exist"):
        load(copy)


def test_loading_runs_no_code_from_the_file(load, copy, tmp_path):
    class Payload:
        def __reduce__(self):
            return Path.touch, (tmp_path / "ran",)

    torch.save({"format": FORMAT, "version": 1, "weights": Payload()}, copy)
    with pytest.raises(CdgError, match="is not a cdg_parlai model"):
        load(copy)
    assert not (tmp_path / "ran").exists()


def test_a_newer_format_asks_for_an_upgrade(tmp_path):
    torch.save({"format": FORMAT, "version": 99}, tmp_path / "model")
    with pytest.raises(CdgError, match=r"format version 99.*upgrade"):
        Checkpoint.load(tmp_path / "model")


def test_a_flag_that_contradicts_the_weights_is_refused(load):
    with pytest.raises(CdgError, match="trained with --attribute-position after-history"):
        load(attribute_position="prefix")


def test_a_backbone_of_the_same_shape_with_other_weights_is_refused(load, backbones, tmp_path):
    other = shutil.copytree(backbones["gpt2"], tmp_path / "other")
    config = transformers.AutoConfig.from_pretrained(other)
    transformers.AutoModelForCausalLM.from_config(config).save_pretrained(other)
    with pytest.raises(CdgError, match=f"trained on the backbone {backbones['gpt2']}"):
        load(backbone=str(other))


def test_a_backbone_that_is_missing_or_not_causal_is_refused(tmp_path):
    def create(backbone):
        return create_agent({"model": "cdg_parlai:dcg", "backbone": str(backbone)})

    with pytest.raises(CdgError, match=r"cannot load .*absent"):
        create(tmp_path / "absent")
    transformers.BertConfig(architectures=["BertForMaskedLM"]).save_pretrained(tmp_path)
    with pytest.raises(CdgError, match="is a BertForMaskedLM; it should be a causal"):
        create(tmp_path)


def test_the_zoo_replaces_a_stale_copy(tmp_path):
    download(str(tmp_path))
    copy = tmp_path / "models/cdg_parlai/dailydialog/model"
    shipped = copy.read_bytes()
    copy.write_bytes(shipped[::-1])
    download(str(tmp_path))
    assert copy.read_bytes() == shipped
    assert len(shipped) < 12e6
