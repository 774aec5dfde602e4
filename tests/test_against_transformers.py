"""From an agent's flags to its reply, against the same turn written out for transformers."""

import math

import pytest
import torch
import transformers

from cdg_parlai.core.exchange import Request
from cdg_parlai.engine.decoding.loop import generate
from cdg_parlai.engine.decoding.selection import BeamSearch
from cdg_parlai.methods.guidance import Guidance
from tests.agents import read
from tests.test_decoding import constrain
from tests.tiny import GLAD, SAD

CHAT = "Hi\nHello\nI moved our trip to Friday."
WRITTEN = "A: Hi\nB: Hello\nA: I moved our trip to Friday.\n"


@pytest.fixture(scope="module")
def prompts_only(train):
    return train(
        tuning="prompts",
        guidance=0,
        block_profanity=False,
    )


class Plain:
    def __init__(self, folder, agent):
        self.model = transformers.AutoModelForCausalLM.from_pretrained(folder).eval()
        self.tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
        self.dcg, (self.end,) = agent.model, self.tokenizer.encode("\n")

    def embed(self, text, last=0):
        tokens = torch.tensor(self.tokenizer.encode(text)[-last:])
        return self.model.get_input_embeddings()(tokens)

    def context(self, written, attributes, last=0):
        prompt = self.dcg.conditioner(self.dcg.backbone, attributes)
        return torch.cat(
            [self.dcg.task_prompt, self.embed(written, last), prompt, self.embed("B:")]
        )

    def reply(self, context, **flags):
        vocabulary = self.dcg.vocabulary
        tokens = self.model.generate(
            inputs_embeds=context[None],
            max_new_tokens=12,
            eos_token_id=self.end,
            pad_token_id=self.end,
            suppress_tokens=[*vocabulary.unspeakable, *range(len(vocabulary), 520)],
            begin_suppress_tokens=vocabulary.blank,
            **{"no_repeat_ngram_size": 3} | flags,
        )
        return self.tokenizer.decode(tokens[0]).strip()


@pytest.mark.filterwarnings("ignore:Passing `no_repeat_ngram_size`")
@pytest.mark.parametrize("attributes", [GLAD, SAD, {}], ids=str)
@pytest.mark.parametrize(
    ("flags", "written", "last", "theirs"),
    [
        ({}, WRITTEN, 0, {}),
        ({"beam_block_ngram": 1}, WRITTEN, 0, {"no_repeat_ngram_size": 1}),
        ({"history_size": 1}, "A: I moved our trip to Friday.\n", 0, {}),
        ({"text_truncate": 5}, WRITTEN, 5, {}),
        ({"truncate": 12}, WRITTEN, 12, {}),
        ({"inference": "topk", "topk": 1}, WRITTEN, 0, {}),
        ({"inference": "nucleus", "topp": 1e-6}, WRITTEN, 0, {}),
        ({"inference": "beam", "beam_size": 4}, WRITTEN, 0, {"num_beams": 4}),
    ],
    ids=str,
)
@torch.no_grad()
def test_a_reply(load, prompts_only, backbones, attributes, flags, written, last, theirs):
    agent = load(prompts_only, **flags)
    plain = Plain(backbones["gpt2"], agent)
    expected = plain.reply(plain.context(written, attributes, last), **theirs)
    assert agent.respond(CHAT, attributes=attributes) == expected


@torch.no_grad()
def test_a_label_s_perplexity(load, prompts_only, backbones):
    agent = load(prompts_only)
    plain = Plain(backbones["gpt2"], agent)
    label = plain.tokenizer.encode(" Why?\n")
    row = torch.cat([plain.context(WRITTEN, SAD), plain.embed(" Why?")])
    logits = plain.model(inputs_embeds=row[None]).logits[0, -len(label) :]
    loss = torch.nn.functional.cross_entropy(logits, torch.tensor(label))
    agent.observe({"text": CHAT, "attributes": SAD, "eval_labels": ["Why?"], "episode_done": True})
    assert agent.act()["metrics"]["ppl"].value() == pytest.approx(math.exp(loss), rel=1e-4)


@pytest.mark.parametrize(
    ("flags", "guidance"),
    [
        ({"guidance": 5}, Guidance(5, "posterior", 0.02)),
        ({"guidance": 5, "guidance_contrast": "left-out"}, Guidance(5, "left-out", 0.02)),
        ({"guidance": 9, "guidance_plausibility": 0.9}, Guidance(9, "posterior", 0.9)),
        ({"guidance": 5, "guidance_scales": "Act=0"}, Guidance(5, "posterior", 0.02, {"act": 0})),
    ],
    ids=str,
)
@torch.no_grad()
def test_the_guidance_flags_reach_its_formula(load, prompts_only, flags, guidance):
    agent = load(prompts_only, **flags)
    stepper = agent.model.start([read(agent, CHAT, attributes=GLAD)], 12, guidance, agent.schema)
    constraints = constrain(agent.vocabulary, no_repeat_ngram=3)
    ((expected,),) = generate(stepper, BeamSearch(), constraints, 12, length_penalty=0.65)
    (reply,) = agent.replier.reply([Request.of(CHAT.split("\n"), GLAD)])
    assert reply.text == agent.vocabulary.decode(expected.tokens).strip()
    assert reply.candidates[0].score == pytest.approx(expected.score, abs=1e-4)
