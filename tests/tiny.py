"""A DCG model on a tiny backbone, beside the transformers model that it was built from."""

from dataclasses import replace

import torch
import transformers

from cdg_parlai.engine.backbones.causal import load_backbone, load_tokenizer
from cdg_parlai.engine.text.vocabulary import Vocabulary
from cdg_parlai.methods.dcg import Dcg, Objective
from cdg_parlai.methods.generator import Turn
from cdg_parlai.methods.prompts import SharedMlp, task_prompt

GLAD = {"emotion": "happiness", "act": "question"}
SAD = {"emotion": "sadness", "act": "question"}
PERSONA = {"persona": ("i like to skate.", "i have two dogs.")}


def build(folder, prefix=False, turn_format="speakers", task=5, dtype=torch.float32, **objective):
    torch.manual_seed(0)
    vocabulary = Vocabulary(load_tokenizer(folder), turn_format)
    backbone, _ = load_backbone(folder, dtype)
    conditioner = SharedMlp(vocabulary, 0, backbone.width, 16)
    prompt = task_prompt(backbone, vocabulary, task, from_words=False)
    dcg = Dcg(backbone, vocabulary, conditioner, prompt, prefix, Objective(**objective))
    plain = transformers.AutoModelForCausalLM.from_pretrained(folder)
    return dcg, plain.eval().requires_grad_(False)


def turns(vocabulary):
    """Long and short histories, a reply that only ends, and from none to two pseudo draws."""

    def turn(history, reply):
        return Turn(vocabulary.transcript(history), vocabulary.whole_turn(reply))

    return [
        replace(turn(["Hi!"], "Hello, how are you?"), attributes=GLAD, pseudo=[SAD, {"act": "x"}]),
        replace(turn(["I lost my keys."] * 9, "Oh no."), attributes=SAD, pseudo=[GLAD]),
        replace(turn(["Any pets?", "", "Well?"], ""), attributes=PERSONA, pseudo=[{}]),
        turn([""], "Nobody set an attribute here."),
    ]
