"""The terminal chat's commands, and the Python API."""

import io
import pickle
import re
from pathlib import Path

import pytest
from parlai.scripts.interactive import Interactive

import cdg_parlai
from cdg_parlai import CdgError

HELP = Path(__file__).parents[1] / "examples" / "help"
GLAD = {"emotion": "happiness", "act": "question"}


@pytest.fixture
def chat(monkeypatch, capsys):
    """What is printed after each typed line."""

    def run(model, *typed, **flags):
        monkeypatch.setattr("sys.stdin", io.StringIO("\n".join(typed) + "\n"))
        Interactive.main(model_file=model, dtype="fp32", loglevel="error", **flags)
        printed = re.sub(r"\x1b\[[\d;]*m", "", capsys.readouterr().out)
        return [each.strip() for each in printed.split("Enter Your Message:")[1:-1]]

    return run


@pytest.fixture(scope="module")
def bot(model_file):
    return cdg_parlai.load(model_file, dtype="fp32")


def test_commands_steer_the_chat_and_are_no_part_of_it(chat, model_file, bot):
    typed = ["/set emotion=Happiness", "Hi!", "/unset act", "//etc?", "/reset", "/unset", "Hi!"]
    shown = chat(model_file, *typed, attributes="act=question")
    first = bot.reply("Hi!", GLAD).text
    second = bot.reply(["Hi!", first, "/etc?"], {"emotion": "happiness"}).text
    expected = [first, second, bot.reply("Hi!").text]
    assert [shown[at] for at in (1, 3, 6)] == [f"[dcg]: {each}" for each in expected]
    assert "emotion=happiness  (anger, happiness, sadness)\nact is not set" in shown[2]


def test_compare_replies_to_the_last_turn_and_leaves_the_chat_alone(chat, model_file, bot):
    typed = ["Hi!", "/compare emotion", "/compare", "/compare act=inform; emotion=anger", "So?"]
    first, some, every, named, last = chat(model_file, *typed, attributes="act=question")
    assert f"emotion=happiness,act=question: {bot.reply('Hi!', GLAD).text}" in some
    assert [each.count("act=") for each in (some, every, named)] == [3, 9, 2]
    history = ["Hi!", first.removeprefix("[dcg]: "), "So?"]
    assert last == f"[dcg]: {bot.reply(history, {'act': 'question'}).text}"


def test_a_wrong_command_says_why_and_the_chat_goes_on(chat, model_file):
    wrong = {
        "/set emotion=hapy": 'unknown emotion "hapy"',
        "/set glad": '/set: cannot use "glad"',
        "/unset mood": 'unknown attribute "mood"',
        "/compare": "say something first",
        "/knowledge x": "only a fallback model",
        "/sit": "there is no command /sit",
    }
    *errors, reply = chat(model_file, *wrong, "Hi!")
    assert all(
        each.startswith(f"error: {m}") for each, m in zip(errors, wrong.values(), strict=True)
    )
    assert reply.startswith("[dcg]:")


def test_knowledge_is_loaded_and_cited_with_the_verdict(chat, fallback_file):
    typed = ["Heat pack?", "/knowledge nowhere", f"/knowledge {HELP}", "/reset", "Heat pack?"]
    before, error, _, _, after = chat(fallback_file, *typed, answerable_threshold=0.0, passages=1)
    assert before.endswith("answerable 0.00, threshold 0.00")
    assert error.startswith("error: ")
    assert after.endswith("from delivery.md, passage 6, line 25 (Delivery > Cold weather)")


def test_the_api_gives_replies_verdicts_and_scores(bot, load, fallback_file, judge_file, mae_file):
    assert bot.reply("Hi!", GLAD).text == load().respond("Hi!", attributes=GLAD)
    assert bot.attributes["act"] == ["directive", "inform", "question"]
    reader = cdg_parlai.load(Path(fallback_file), dtype="fp32")
    verdict, reply = (
        reader.verdict("Who?", "Ada sails."),
        reader.reply("Who?", knowledge="Ada sails."),
    )
    assert (verdict.text, bool(reply.text)) == ("", True)
    assert verdict.answerable_prob == pytest.approx(reply.answerable_prob, abs=1e-4)
    for file in (judge_file, mae_file):
        scores = cdg_parlai.load(file).score("How lovely! When?", GLAD)
        judge = load(file, dtype="auto")
        judge.observe({"text": "How lovely! When?", "attributes": GLAD, "episode_done": True})
        assert scores == pytest.approx(judge.act()["scores"])


def test_the_api_names_what_is_wrong(bot, model_file):
    with pytest.raises(CdgError, match="a verdict needs a fallback model"):
        bot.verdict("Hi!")
    with pytest.raises(CdgError, match="a score needs"):
        bot.score("Hi!", GLAD)
    with pytest.raises(CdgError, match="guidence"):
        cdg_parlai.load(model_file, guidence=2)


def test_loading_runs_no_code_from_a_models_files(tmp_path):
    class Trap:
        def __reduce__(self):
            return Path.touch, (tmp_path / "sprung",)

    (tmp_path / "model").touch()
    (tmp_path / "model.opt").write_bytes(pickle.dumps(Trap()))
    with pytest.raises(CdgError, match="should be a cdg_parlai model"):
        cdg_parlai.load(tmp_path / "model")
    assert not (tmp_path / "sprung").exists()
