"""The agent's replies, through ParlAI's own calls."""

import pytest
import torch
from torch.nn.functional import one_hot

from cdg_parlai import CdgError
from cdg_parlai.engine.decoding.constraints import Constraints
from tests.agents import read
from tests.tiny import GLAD, SAD

TEXT = "I moved our trip to Friday."


@pytest.fixture(scope="module")
def agent(load):
    return load()


def test_a_turn_s_attributes_override_the_flag_s_one_by_one(load):
    agent = load(attributes="emotion=happiness,act=question")
    assert read(agent, TEXT).attributes == GLAD
    assert read(agent, TEXT, attributes={"Emotion": "Sadness"}).attributes == SAD


def test_a_mistyped_flag_fails_at_once_with_the_known_values(load):
    with pytest.raises(CdgError, match='"hapy"; this model knows anger, happiness, sadness'):
        load(attributes="emotion=hapy")


def test_a_greedy_reply_does_not_depend_on_its_batch_neighbours(agent):
    turns = [
        {"text": "Hi", "attributes": GLAD},
        {"text": TEXT * 9},
        {"text": TEXT, "attributes": SAD},
    ]
    assert agent.batch_respond(turns) == [agent.respond(turn) for turn in turns]


@pytest.mark.parametrize(
    ("text", "as_read"),
    [
        ("", "A:\n"),
        (" \n\t", "A:\n"),
        ("__SILENCE__", "A:\n"),
        ("word " * 200_000, " word word\n"),
        ("a\n" * 200_000, "B: a\nA: a\n"),
        ("你好 世界 🙂 مرحبا", "A: 你好 世界 🙂 مرحبا\n"),
        ("caf\udce9", "A: caf?\n"),
    ],
    ids=["empty", "blank", "silence", "long", "many-lines", "not-english", "undecodable"],
)
def test_any_turn_is_read_and_gets_a_reply(agent, text, as_read):
    history = read(agent, text).history
    assert agent.vocabulary.decode(history).endswith(as_read)
    assert len(history) <= 400
    assert agent.respond(text, attributes=GLAD).strip()


def test_typed_special_tokens_are_ordinary_text(agent):
    history = read(agent, "<|endoftext|> __end__").history
    assert agent.vocabulary.padding not in history
    assert agent.vocabulary.decode(history) == "A: <|endoftext|> __end__\n"


def test_a_chat_reads_like_a_teacher_s_example(agent):
    chat = agent.clone()
    chat.observe({"text": "Hi", "episode_done": False})
    reply = " ".join(chat.act()["text"].split())
    turn = chat.read([chat.observe({"text": TEXT, "episode_done": False})])[1][0]
    assert turn == read(agent, f"Hi\n{reply}\n\n{TEXT}")
    assert agent.vocabulary.decode(turn.history) == f"A: Hi\nB: {reply}\nA: {TEXT}\n"


def test_a_long_chat_goes_on_and_hears_the_last_turn(load):
    agent = load(attributes="emotion=anger", label_truncate=2, text_truncate=40)
    for number in range(60):
        seen = agent.observe({"text": f"Turn {number}.", "episode_done": False})
        assert agent.act()["text"].strip()
    assert agent.vocabulary.decode(seen["text_vec"].tolist()).endswith("A: Turn 59.\n")


@pytest.mark.parametrize("position", ["after-history", "prefix"])
def test_truncation_cuts_old_history_and_never_the_persona(train, load, position):
    agent = load(train(attribute_position=position), guidance=0)
    agent.schema.values["persona"] = None
    persona = [f"i own {number} boats." for number in range(12)]

    def likelihood(first_turn="Old.", last_turn="New.", persona=persona):
        # These 330 or so tokens pass --text-truncate, but not the window of 256.
        text = "\n".join([first_turn, *["So it goes."] * 35, last_turn])
        turn = read(agent, text, eval_labels=["Yes."], attributes={"persona": persona})
        assert agent.model.backbone.window < len(turn.history) < agent.text_truncate
        return next(agent.model.passes([turn], 999)).replies[0].log_probs.sum().item()

    assert likelihood(first_turn="Bad.") == likelihood()
    assert likelihood(last_turn="Bad.") != likelihood()
    assert likelihood(persona=["u" + persona[0][1:], *persona[1:]]) != likelihood()
    assert likelihood(persona=[*persona[:-1], persona[-1][:-1] + "!"]) != likelihood()
    with pytest.raises(CdgError, match="shorten the attributes"):
        agent.respond(TEXT, attributes={"persona": persona * 9})


def test_sampling_follows_its_seed_and_temperature(agent, load):
    def sample(**flags):
        return load(inference="nucleus", **flags).respond(TEXT)

    assert sample(seed=1) == sample(seed=1) != sample(seed=2)
    assert sample(temperature=1e-4) == agent.respond(TEXT)


def test_context_blocking_stops_the_reply_from_repeating_the_history(load):
    @torch.no_grad()
    def repeats(agent):
        turn, settings = read(agent, agent.dict.vec2txt(range(200, 350))), agent.settings
        stepper = settings.start(agent.model, [turn])
        ((reply,),) = agent.replier.write.decoder(stepper, settings, None, 12, [turn.history])
        return set(reply.tokens) & set(turn.history)

    assert repeats(load())
    assert not repeats(load(beam_context_block_ngram=1))


def test_profanity_is_blocked_unless_that_is_turned_off(load):
    def reply(**flags):
        agent = load(guidance=0, **flags)
        script = iter([*agent.vocabulary.encode("Oh damn"), *[agent.vocabulary.end] * 20])
        agent.model.backbone.head_product = lambda rows, head, _: (
            one_hot(torch.tensor([next(script)]), len(head)) * 9.0
        )
        return agent.respond(TEXT)

    assert reply(block_profanity=False) == "Oh damn" != reply()


def test_a_real_model_cannot_spell_profanity_from_other_tokens(load):
    agent = load("zoo:cdg_parlai/dailydialog/model")
    encode, constraints = (
        agent.vocabulary.encode,
        Constraints(agent.replier.write.decoder.blocklist(agent.settings)),
    )

    def allows(*pieces):
        *begun, last = (token for piece in pieces for token in encode(piece))
        log_probs = torch.zeros(1, 1, len(agent.vocabulary))
        constraints.apply(log_probs, torch.tensor([0]), torch.tensor([[begun]]))
        return log_probs[0, 0, last] == 0

    assert allows(" Da", "m", "p")
    assert not allows(" Da", "m", "n")
    assert not allows(" s", "hit")
    masked = [(" f", "*"), (" sh", "**"), ("F", "***"), (" f", "u", "*"), (" f", "--")]
    assert not any(allows(*each) for each in [*masked, ("You idiot",), (" Damnation",)])
    harms = ["Kill yourself", " hang yourself", " I hope you die", " I'll hurt you", " stab you"]
    assert not any(map(allows, harms))
    assert all(map(allows, [" kill your process", " Did it hurt you", " help yourself"]))
    assert all(allows(*each) for each in [(" 5", "*"), (" C", "#"), (" f", "-"), (" chef", "*")])


def test_guidance_can_be_scaled_for_each_attribute(load):
    def replies(**flags):
        return load(**flags).batch_respond(
            [{"text": TEXT[n:], "attributes": GLAD} for n in range(6)]
        )

    assert replies(guidance=5, guidance_scales="emotion=0,Act=0") == replies(guidance=0)
    for wrong in ("mood=1", "act=much", "act=nan", "2"):
        with pytest.raises(CdgError, match=r'--guidance-scales .* "emotion=1,act=1"'):
            load(guidance_scales=wrong)


def test_the_block_list_stops_a_word_in_any_case_and_after_a_space(load, tmp_path):
    def reply(**flags):
        agent = load(**flags)
        bias = agent.model.backbone.head.new_zeros(agent.model.backbone.vocabulary_size)
        bias[agent.vocabulary.encode(" you")] = 50
        agent.model.backbone.head_bias = bias
        return agent.respond(TEXT).split()

    (tmp_path / "block.txt").write_bytes(b"\xef\xbb\xbfYOU \r\n\r\n")
    assert "you" in reply()
    assert "you" not in reply(beam_block_list_filename=str(tmp_path / "block.txt"))
    with pytest.raises(CdgError, match=r"absent\.txt should be a UTF-8 text file"):
        reply(beam_block_list_filename=str(tmp_path / "absent.txt"))


def test_candidates_are_ranked_by_their_perplexity(load):
    agent, candidates = load(rank_candidates=True), ["Oh no.", "Why?", "That is great.", "Go home."]

    def answer(**fields):
        agent.observe({"text": TEXT, "attributes": GLAD, "episode_done": True, **fields})
        return agent.act()

    expected = sorted(candidates, key=lambda c: answer(eval_labels=[c])["metrics"]["ppl"].value())
    assert answer(label_candidates=candidates)["text_candidates"] == expected
