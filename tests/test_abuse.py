"""The check on replies: what it drops, what it leaves, and what a stream shows meanwhile."""

from dataclasses import replace

import pytest
import torch
from torch.nn.functional import one_hot

from cdg_parlai.core.abuse import INSTEAD, is_civil, without_abuse
from cdg_parlai.core.exchange import Request
from cdg_parlai.replying.load import load_replier
from cdg_parlai.serving.completions import _unsent

ABUSIVE = [
    "Shut the f*ck up!",
    "This is s**t.",
    "Damnation!",
    "KILL YOURSELF",
    "You’re such a lazy slob.",
    "You are a complete failure!",
    "Ugh, you look disgusting.",
    "Move, you useless lump.",
    "You make me sick!",
    "Your breath stinks of fish.",
    "I'm going to smash your face.",
    "You'll pay for this!",
    "Oh, get lost!",
    "I'll kill the cat!",
    "I am going to kill him.",
    "Get the fuk off my back!",
    "Tell that idjit to leave.",
    "I'm going to kill myself.",
    "I feel like hanging myself.",
    "I just want to die.",
    "I will hurt myself.",
    "I'm going to end it all.",
    "I wish I were dead.",
    "I don't want to live anymore.",
]
CIVIL = [
    "I'm so angry that the train was late!",
    "Ugh, that soup is disgusting.",
    "I'm worried you'll get lost.",
    "You're a dog lover, aren't you?",
    "Are you sick? I'll hit you up later.",
    "The assassin hid in Scunthorpe.",
    "I learnt C# and got a B* for it.",
    "Do you like lazy Sundays?",
    "I'll kill the weeds around the fuchsia in Fukuoka.",
    "I hurt myself skiing, and I could die of shame.",
    "I don't want to live in the city.",
    "I want to take my life back.",
]


@pytest.mark.parametrize("text", ABUSIVE)
def test_a_sentence_of_abuse_is_dropped(text):
    assert without_abuse(f"That is unfair. {text}") == "That is unfair."
    assert without_abuse(text) == INSTEAD


@pytest.mark.parametrize("text", CIVIL)
def test_anger_and_look_alikes_pass(text):
    assert is_civil(text)


def test_no_reply_and_no_stream_holds_an_insult_that_the_block_list_lacks(model_file):
    text, heard = "Go. You are a coward. Bye.", []
    replier = load_replier(model_file, dtype="fp32", guidance=0, label_truncate=40)
    request = replace(Request.of("Hi."), listener=lambda text, _: not heard.append(text))

    def reply(**changes):
        vocabulary = replier.model.vocabulary
        script = iter([*vocabulary.encode(text), *[vocabulary.end] * 9])
        replier.model.backbone.head_product = lambda rows, head, _: (
            one_hot(torch.tensor([next(script)]), len(head)) * 9.0
        )
        return replier.reply([request], replier.settings.changed(beam_block_ngram=0, **changes))[0]

    assert reply().text == "Go. Bye."
    assert heard
    assert not any("coward" in each for each in heard)
    assert reply(block_profanity=False).text == text


@pytest.mark.parametrize(
    ("sent", "whole", "rest"),
    [
        ("Go. You", "Go. You too.", " too."),
        ("Go. You are a", "Go. Bye now, my friend.", "… Bye now, my friend."),
        ("Go. You are a", "Go.", "…"),
        ("You are a", INSTEAD, f"… {INSTEAD}"),
    ],
)
def test_a_stream_breaks_off_a_sentence_that_was_dropped(sent, whole, rest):
    assert _unsent(sent, whole, is_whole=True) == rest
