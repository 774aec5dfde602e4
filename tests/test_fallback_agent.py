from itertools import pairwise

import pytest
from parlai.core.message import Message
from parlai.scripts.interactive import Interactive

from cdg_parlai import CdgError
from cdg_parlai.core.exchange import Request
from cdg_parlai.engine.checkpoint import Checkpoint
from tests.agents import read
from tests.films import HEROES

PASSAGE = "In part 1, Ada sails home."
TURNS = [{"text": f"What does {hero} do?", "knowledge": PASSAGE} for hero in HEROES]


@pytest.fixture(scope="module")
def bot(load, fallback_file):
    return lambda **flags: load(fallback_file, **flags)


def replies(agent, turns=TURNS, **fields):
    messages = [Message(turn, episode_done=True, **fields) for turn in turns]
    return agent.batch_act([agent.clone().observe(message) for message in messages])


def told(agent, turns=TURNS, **fields):
    keys = ("text", "answerable", "answerable_prob")
    return [tuple(reply[key] for key in keys) for reply in replies(agent, turns, **fields)]


@pytest.fixture(scope="module")
def median(bot):
    low, high = sorted(reply["answerable_prob"] for reply in replies(bot()))[5:7]
    return (low + high) / 2


def test_the_gold_label_changes_nothing_in_a_reply_and_the_passage_does(bot):
    usual = told(bot())  # a new agent each time: one that remembers a prompt rounds differently
    for gold in (True, False):
        assert told(bot(), answerable=gold, eval_labels=["Sails."]) == usual
    other = told(bot(), knowledge="Boris bakes bread all night long.")
    assert [each[0] for each in other] != [each[0] for each in usual]
    assert [each[2] for each in other] != [each[2] for each in usual]


@pytest.mark.parametrize("inference", ["greedy", "beam"])
def test_the_bottleneck_picks_a_control_token_and_the_reply_follows_it(bot, median, inference):
    flags = {"inference": inference, "beam_size": 2 if inference == "beam" else 1}
    answers, refusals, mixed = (told(bot(answerable_threshold=t, **flags)) for t in (0, 1, median))
    assert [each[0] for each in answers] != [each[0] for each in refusals]
    assert sum(verdict for _, verdict, _ in mixed) == 6
    for answer, refusal, reply in zip(answers, refusals, mixed, strict=True):
        assert reply == (answer if reply[2] > median else refusal)


def test_raising_the_threshold_never_adds_an_answer(bot):
    agent, answered = bot(verdict_only=True), []
    requests = [Request.of(turn["text"], knowledge=PASSAGE) for turn in TURNS]
    for threshold in [0, *sorted(each[2] for each in told(agent)), 1]:
        found = agent.replier.reply(
            requests, agent.settings.changed(answerable_threshold=threshold)
        )
        answered.append({index for index, each in enumerate(found) if each.answerable})
    assert all(later <= earlier for earlier, later in pairwise(answered))
    assert (len(answered[0]), len(answered[-1])) == (len(TURNS), 0)


def test_unhindered_decoding_samples_the_control_token(bot):
    agent = bot(control_decoding="unhindered", topp=1.0, verdict_only=True)
    drawn = told(agent, TURNS[:1] * 300)
    assert sum(each[1] for each in drawn) / 300 == pytest.approx(drawn[0][2], abs=0.08)
    assert {each[1] for each in drawn} == {True, False}


def test_fixed_wording_replaces_only_the_fallbacks(bot, median):
    free = told(bot(answerable_threshold=median))
    fixed = told(bot(answerable_threshold=median, fallback_text="Ask {staff}."))
    assert [each[0] for each in fixed] == [text if ok else "Ask {staff}." for text, ok, _ in free]
    assert told(bot(answerable_threshold=1, fallback_text="No."))[0][0] == "No."


def test_verdict_only_gives_the_same_verdicts_and_no_text(bot):
    full, gate = told(bot()), told(bot(verdict_only=True))
    assert [each[2] for each in gate] == pytest.approx([each[2] for each in full], abs=1e-5)
    assert {each[0] for each in gate} == {""}


def test_with_no_knowledge_a_question_gets_the_fallback_and_a_greeting_does_not(bot):
    turns = [{"text": "Hello!\nHi.\nWho directed it?"}, {"text": "Who?\nSorry.\nThanks, bye!"}]
    assert [each[1] for each in told(bot(answerable_threshold=0), turns)] == [False, True]


def test_a_long_chat_never_pushes_the_passage_out(bot):
    agent = bot()
    turn = read(agent, "So what?\n" * 500, knowledge=PASSAGE)
    assert agent.vocabulary.decode(turn.knowledge).strip() == PASSAGE
    assert len(turn.history) == 60


def test_a_long_passage_is_cut_with_one_warning(bot, warnings):
    assert all(text for text, _, _ in told(bot(knowledge_truncate=33), knowledge=PASSAGE * 9999))
    assert len([each for each in warnings if "first 33 tokens" in each]) == 1


def test_typed_control_tokens_are_ordinary_text(bot):
    agent, typed = bot(), "<|ANS|> <|endoftext|>"
    turn = read(agent, typed, knowledge=typed)
    assert agent.vocabulary.padding not in (*turn.history, *turn.knowledge)
    assert agent.vocabulary.decode(turn.knowledge).strip() == typed


def test_the_knowledge_file_grounds_a_chat(bot, fallback_file, tmp_path, monkeypatch, capsys):
    notes = tmp_path / "notes.txt"
    notes.write_bytes(b"\xef\xbb\xbfIn part 1,\r\nAda sails home.\r\n")
    assert told(bot(knowledge_file=str(notes)), knowledge=None) == told(bot())
    typed = iter(["What does Ada do?", "[EXIT]"])
    monkeypatch.setattr("builtins.input", lambda _: next(typed))
    Interactive.main(model_file=fallback_file, knowledge_file=str(notes))
    assert "[fallback]:" in capsys.readouterr().out


def test_small_talk_is_answered_whatever_the_model_thinks(bot):
    greeting = [{"text": "Thanks a lot!", "knowledge": PASSAGE}]
    assert replies(bot(answerable_threshold=0.9999), greeting)[0]["answerable"]
    left_to_it = bot(answerable_threshold=0.9999, answer_small_talk=False)
    assert not replies(left_to_it, greeting)[0]["answerable"]


def test_bad_settings_each_get_a_message(bot, tmp_path):
    (tmp_path / "blank.txt").write_text(" \n")
    for flags, message in [
        ({"knowledge_file": str(tmp_path / "absent.txt")}, "--knowledge-file .*there is none"),
        ({"knowledge_file": str(tmp_path / "blank.txt")}, "--knowledge-file .* is empty"),
        ({"answerable_threshold": 1.5}, "is 1.5; it should be from 0 to 1"),
        ({"knowledge_truncate": 500}, "should add up to at most"),
        ({"attributes": "act=inform"}, "this model knows none"),
    ]:
        with pytest.raises(CdgError, match=message):
            bot(**flags)


def test_training_needs_the_answerable_field(train_fallback):
    with pytest.raises(CdgError, match='sample has no "answerable" field'):
        train_fallback(task="cdg_parlai:sample")


def test_the_default_saves_no_backbone_and_the_paper_s_preset_saves_it_all(
    train_fallback, fallback_file, load
):
    def parts(model):
        return {name.split(".")[0] for name in Checkpoint.load(model).weights}

    assert parts(fallback_file) == {"adapter", "controls", "marks", "verdict_head"}
    full = train_fallback(init_opt="cdg_parlai/fallback/paper")
    assert parts(full) == {"backbone", "controls", "verdict_head"}
    agent = load(full)
    saved = Checkpoint.load(full).weights
    assert all(weight.equal(saved[name]) for name, weight in agent.model.named_parameters())
    assert agent.respond("What?", knowledge=PASSAGE).strip()
