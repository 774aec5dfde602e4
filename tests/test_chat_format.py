"""An instruct backbone reads its own chat template, held to transformers' rendering of it."""

import pytest
import requests
import transformers
from parlai.core.agents import create_agent

from cdg_parlai import CdgError
from cdg_parlai.engine.backbones.causal import load_vocabulary, natural_turn_format
from tests.agents import as_model, read
from tests.chats import MARKERS, TEMPLATES
from tests.serving import serve
from tests.tiny import GLAD

INSTRUCT = "HuggingFaceTB/SmolLM2-135M-Instruct"


@pytest.mark.parametrize("backbone", [INSTRUCT, "by role", "by brackets"])
@pytest.mark.parametrize("system", ["", "You sell plants."])
@pytest.mark.parametrize("turns", [["5 pots?"], ["Hi!", "Hello.", "And it is 2"]])
def test_a_chat_and_its_reply_are_the_template_s_own_tokens(instruct, backbone, system, turns):
    name = instruct(backbone) if backbone in TEMPLATES else backbone
    assert natural_turn_format(name) == "chat"
    vocabulary = load_vocabulary(name, "chat", system)
    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    messages = [{"role": "system", "content": system}] if system else []
    messages += [{"role": ("user", "assistant")[n % 2], "content": t} for n, t in enumerate(turns)]

    def theirs(messages, **flags):
        text = tokenizer.apply_chat_template(messages, tokenize=False, **flags)
        return tokenizer.encode(text, add_special_tokens=False)

    ours = [*vocabulary.start, *vocabulary.transcript(turns), *vocabulary.cue]
    assert ours == theirs(messages, add_generation_prompt=True)
    ours += vocabulary.whole_turn("Yes.")
    assert ours == theirs([*messages, {"role": "assistant", "content": "Yes."}])[: len(ours)]


def test_a_chat_that_the_bot_opened_has_an_empty_first_message(instruct):
    vocabulary = load_vocabulary(instruct(), "chat")
    written = vocabulary.decode(vocabulary.start + vocabulary.transcript(["Hello.", "Hi"]))
    assert written == "<open>user\n<close>\n<open>assistant\nHello.<close>\n<open>user\nHi"


@pytest.mark.parametrize("backbone", [INSTRUCT, None])
def test_a_typed_marker_is_text_and_a_reply_cannot_write_one(instruct, backbone):
    name, markers = (
        (backbone, ["<|im_start|>", "<|im_end|>"]) if backbone else (instruct(), MARKERS)
    )
    opening, end = transformers.AutoTokenizer.from_pretrained(name).convert_tokens_to_ids(markers)
    typed = "".join(markers) + "{{ 1 }}"
    vocabulary = load_vocabulary(name, "chat", system_message=typed)
    tokens = vocabulary.start + vocabulary.transcript([typed])
    assert (tokens.count(opening), tokens.count(end)) == (2, 1)
    assert vocabulary.decode(tokens).count(typed) == 2
    assert vocabulary.end == end
    assert opening in vocabulary.unspeakable


def test_a_base_model_keeps_the_transcript_even_if_it_carries_a_template(instruct):
    assert natural_turn_format("HuggingFaceTB/SmolLM2-135M") == "speakers"
    assert natural_turn_format(instruct(stop="<|endoftext|>")) == "speakers"


def test_what_a_template_cannot_do_is_named(instruct, backbones):
    with pytest.raises(CdgError, match=r"\(no system role\); leave out --system-message"):
        load_vocabulary(instruct("no system"), "chat", "Be brief.")
    with pytest.raises(CdgError, match=r"__class__.* is unsafe"):
        load_vocabulary(instruct("escaping"), "chat")
    with pytest.raises(CdgError, match="has no chat template"):
        load_vocabulary(backbones["gpt2"], "chat")


def test_a_model_keeps_its_format_and_its_system_message(train, train_fallback, load, instruct):
    flags = {
        "backbone": instruct(),
    }
    for run in (train, train_fallback):
        agent = load(run(system_message="Be brief.", **flags))
        tokens = agent.vocabulary.start + read(agent, "Hi").history + agent.vocabulary.cue
        expected = "<open>system\nBe brief.<close>\n<open>user\nHi<close>\n<open>assistant\n"
        assert agent.vocabulary.decode(tokens) == expected
    plain = load(train(turn_format="speakers", **flags))
    assert plain.vocabulary.decode(read(plain, "Hi").history) == "A: Hi\n"


def test_a_request_s_system_message_is_read_as_the_flag_s_is(train, train_fallback, load, instruct):
    chat = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "Who sails?"}]
    for run, knowledge in ((train, None), (train_fallback, "Ada sails.")):
        file = run(backbone=instruct())
        told, plain = (
            as_model(load(file, **flags)).reply("Who sails?", knowledge=knowledge)
            for flags in ({"system_message": "Be brief."}, {})
        )
        with serve(load(file).replier) as url:
            bodies = ({"messages": each, "knowledge": knowledge} for each in (chat, chat[1:]))
            got = [requests.post(f"{url}/v1/chat/completions", json=each).json() for each in bodies]
        assert (told.text, told.answerable_prob) != (plain.text, plain.answerable_prob)
        for body, expected in zip(got, (told, plain), strict=True):
            assert body["choices"][0]["message"]["content"] == expected.text
            assert body.get("answerable_prob") == pytest.approx(expected.answerable_prob)
            assert "notices" not in body


@pytest.mark.parametrize("name", ["dcg", "pretrained", "cocon", "fallback", "fallback_e2e"])
def test_an_empty_turn_gets_the_reply_that_a_blank_one_does(instruct, name):
    flags = {"model": f"cdg_parlai:{name}", "backbone": instruct(), "label_truncate": 4}
    agent = create_agent(flags | {"knowledge_truncate": 50, "dtype": "fp32"})
    assert agent.respond("") == agent.respond(" \n") != ""


def test_a_real_instruct_model_answers_as_transformers_does():
    flags = {"model": "cdg_parlai:pretrained", "backbone": INSTRUCT, "dtype": "fp32"}
    agent = create_agent(flags | {"beam_block_ngram": -1, "label_truncate": 16})
    question = "What is the capital of France?"
    chat = transformers.pipeline("text-generation", INSTRUCT, dtype="float32", device="cpu")
    (found,) = chat([{"role": "user", "content": question}], do_sample=False, max_new_tokens=16)
    assert agent.respond(question, attributes=GLAD) == found["generated_text"][-1]["content"]
