"""Reading a backbone straight from its files, against transformers' loader."""

import shutil
import subprocess
import sys

import pytest
import safetensors.torch
import torch

from cdg_parlai import CdgError
from cdg_parlai.engine.backbones import pretrained
from cdg_parlai.engine.backbones.causal import load_backbone, load_tokenizer
from cdg_parlai.engine.text.vocabulary import Vocabulary


@pytest.mark.parametrize("name", ["distilbert/distilgpt2", "HuggingFaceTB/SmolLM2-135M"])
def test_the_tokenizer_is_the_one_that_transformers_loads(name):
    text = "It's 12,345.67 € for  two <|endoftext|> naïve cats!\n\tOK?"
    ours, theirs = (
        Vocabulary(load(name), "eos") for load in (load_tokenizer, pretrained.load_causal_tokenizer)
    )
    assert ours.encode(text) == theirs.encode(text)
    assert (ours.start, ours.end, len(ours)) == (theirs.start, theirs.end, len(theirs))


@pytest.mark.parametrize("family", ["gpt2", "llama"])
def test_weights_in_the_older_format_give_the_same_backbone(backbones, family, tmp_path):
    folder = shutil.copytree(backbones[family], tmp_path / "old")
    weights = safetensors.torch.load_file(folder / "model.safetensors")
    torch.save(weights, folder / "pytorch_model.bin")
    (folder / "model.safetensors").unlink()
    expected, found = (load_backbone(str(f), torch.float32) for f in (backbones[family], folder))
    assert found[1] == expected[1]
    torch.testing.assert_close(found[0].state_dict(), expected[0].state_dict())


def test_a_missing_weight_is_named(backbones, tmp_path):
    file = shutil.copytree(backbones["llama"], tmp_path / "holed") / "model.safetensors"
    weights = {k: w.clone() for k, w in safetensors.torch.load_file(file).items()}
    del weights["model.norm.weight"]
    safetensors.torch.save_file(weights, file)
    with pytest.raises(CdgError, match=r"lacks 'norm\.weight'"):
        load_backbone(str(file.parent), torch.float32)


def test_a_chat_starts_without_importing_transformers(model_file):
    script = (
        "import sys; from parlai.core.agents import create_agent_from_model_file as create;"
        "create(sys.argv[1]).respond('Hi!'); sys.exit('transformers' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", script, model_file]).returncode == 0
