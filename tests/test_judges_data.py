"""The data of the judges, and the model-written replies: none holds what is to be scored."""

import csv
import json
import shutil
from itertools import groupby
from pathlib import Path
from random import Random

import pytest
import torch
from parlai.core.build_data import DownloadableFile

from cdg_parlai import CdgError
from cdg_parlai.core.abuse import is_civil
from cdg_parlai.methods.catalogue import load_model, open_model
from cdg_parlai.methods.judge import Case
from cdg_parlai.tasks import convai2, dailydialog, goemotions, persona_facts, synthetic_persona_chat
from cdg_parlai.tasks.examples import letters
from tests.test_tasks import teacher


def test_the_judge_trains_on_neutral_replies_and_on_no_gold_one(datapath):
    clean, neutral = (dailydialog.load(datapath, split, "") for split in ("clean", "neutral"))
    trained = {letters(each.response) for each in neutral["train"]}
    assert trained.isdisjoint(letters(each.response) for each in clean["valid"] + clean["test"])
    assert {e.response for e in clean["test"]} < {e.response for e in neutral["test"]}
    assert sum(each.attributes["emotion"] == "neutral" for each in neutral["train"]) > 20_000


@pytest.mark.parametrize(("split", "count"), [("clean", 8994), ("search", 8994)])
def test_no_written_reply_is_in_a_held_out_combination_or_dialogue(datapath, split, count):
    plain = dailydialog.load(datapath, split, "")
    written = dailydialog.written(datapath, plain)
    assert len(written) == count
    assert {each.combination for each in written}.isdisjoint(e.combination for e in plain["test"])
    scored = {each.conversation for each in plain["valid"] + plain["test"]}
    assert scored.isdisjoint(each.conversation for each in written)


@pytest.mark.parametrize(
    ("task", "corpus", "written", "group"),
    [("dailydialog_cg", 8832, 8994, 6), ("convai2_cg", 1070, 7295, 6)],
)
def test_written_replies_join_or_replace_the_training_fold(datapath, task, corpus, written, group):
    flags = {"task": f"cdg_parlai:{task}", "datapath": datapath}
    also, only = (teacher(**flags, cdg_written_replies=each) for each in ("also", "only"))
    assert (also.num_examples(), only.num_examples()) == (corpus + written, written)
    order = only.order_epoch(Random(0))
    assert sorted(order) == list(range(written))
    parts = (only.common_part(only.examples[at]) for at in order)
    assert min(len(list(run)) for _, run in groupby(parts)) == group


def test_no_written_persona_is_one_that_is_asked_or_has_a_size_that_is_held_out(datapath):
    flags = {"task": "cdg_parlai:convai2_cg", "datapath": datapath, "cdg_written_replies": "only"}
    sized = teacher(**flags, cdg_split="four_to_five").examples
    assert {len(each.attributes["persona"]) for each in sized} == {3, 4}
    files = (Path(__file__).parents[1] / "projects/dcg/persona_questions").iterdir()
    rows = (json.loads(line) for file in files for line in file.read_bytes().splitlines())
    asked = {frozenset(map(letters, row["persona"])) for row in rows}
    asked |= set(map(convai2.persona_of, convai2.load(datapath)["test"]))
    assert asked.isdisjoint(map(convai2.persona_of, teacher(**flags).examples))


def test_a_turn_s_written_replies_show_every_emotion_and_at_least_three_acts(datapath):
    written = dailydialog.written(datapath, dailydialog.load(datapath, "clean", ""))
    for _, own in groupby(written, lambda each: each.history):
        emotions, acts = map(set, zip(*(each.combination for each in own), strict=True))
        assert len(emotions) == 6
        assert len(acts) >= 3
    assert len({each.combination for each in written}) == 18
    assert all(is_civil(each.response) for each in [*written, *persona_facts.load()])


def test_only_the_persona_tells_whether_to_agree():
    agreed = {
        (each.response.startswith("Yes"), "madrid" in " ".join(each.attributes["persona"]).lower())
        for each in persona_facts.load()
        if each.history[-1].lower() == "you live in madrid, right?"
    }
    assert agreed == {(True, True), (False, False)}


def test_synthetic_chats_keep_own_words_and_lose_the_test_s_personas(persona_task, tmp_path):
    datapath = shutil.copytree(persona_task["datapath"], tmp_path / "data")
    tested = "\n".join(convai2.load(str(datapath))["test"][0].attributes["persona"])
    own = "I keep three noisy goats at home.\nI sing."
    chat = (
        "User 1: Any pets?\nUser 2: Goats!\nUser 1: Tell me.\n"
        "User 2: I keep three noisy goats at home.\nUser 1: Who?\nUser 2: [Name], with goats.\n"
        "User 1: Bye.\nUser 2: Bye."
    )
    (folder := datapath / "synthetic_persona_chat").mkdir()
    with (folder / "Synthetic-Persona-Chat_test.csv").open("w", newline="") as file:
        csv.writer(file).writerows(
            [["1", "2", "chat"], ["I fish.", own, chat], [tested, own, chat]]
        )
    found = [each for fold in synthetic_persona_chat.load(str(datapath)).values() for each in fold]
    assert [(each.history, each.response) for each in found] == [(("Any pets?",), "Goats!")]


def test_goemotions_keeps_the_comments_with_one_of_our_emotions(tmp_path):
    (folder := tmp_path / "goemotions").mkdir()
    (folder / "labels.txt").write_text("joy\ncuriosity\nannoyance\ndesire")
    rows = ['"Yay\t0\ta', "Why?\t1\tb", "Why me?\t1,2\tc", "Both\t0,2\td", "If only\t3\te"]
    (folder / "dev.tsv").write_text("\n".join(rows))
    found = {e.response: e.attributes["emotion"] for e in goemotions.load(str(tmp_path), "valid")}
    assert found == {'"Yay': "happiness", "Why?": "neutral", "Why me?": "anger"}


def test_a_download_that_fails_its_checksum_is_not_kept(tmp_path, monkeypatch):
    def download(file, folder):
        (tmp_path / folder / file.file_name).write_text("An error page")
        file.checksum(folder)

    monkeypatch.setattr(DownloadableFile, "download_file", download)
    with pytest.raises(CdgError, match=r"cannot fetch goemotions .*Download https.*labels.txt"):
        goemotions.load(str(tmp_path), "valid")
    assert list((tmp_path / "goemotions").iterdir()) == []


def test_a_value_that_never_meets_a_case_s_act_is_no_rival_in_its_loss(judge_file):
    judge = load_model(*open_model(judge_file, dtype="fp32"), judge_file)
    judge.counts.fill_(1)
    emotion, act = ("emotion", "anger"), ("act", "question")
    judge.seen_pairs = {(emotion, act), (("emotion", "sadness"), act)}
    with torch.no_grad():
        (found,) = judge.judge(
            [Case(judge.reply_tokens("Why?"), dict([emotion, act]), True)], 99, None
        )
    shares = found.fields["probabilities"]["emotion"]
    expected = -torch.tensor(shares["anger"] / (shares["anger"] + shares["sadness"])).log()
    assert {t.name: t.loss for t in found.trials}["emotion"] == pytest.approx(expected.item(), 1e-4)
