"""What a report keeps from an earlier one is what it would find again."""

import json
import shutil
from pathlib import Path

import pytest
import requests

from cdg_parlai import CdgError
from cdg_parlai.reporting.command import Report
from cdg_parlai.reporting.models import Model
from tests.serving import serve

QUESTIONS = "history,response,answerable\nWhat does tea cost?,Two.,yes\nAny tea left?,,no"


@pytest.fixture
def replies(tmp_path):
    def run(*models, **flags):
        defaults = {"out": str(tmp_path / "out"), "metrics": "", "grid_contexts": 0}
        found = Report.main(models=list(models), **defaults | {"num_examples": 8} | flags)
        return [example["response"] for example in found["systems"][0]["examples"]]

    return run


def test_edited_documents_give_new_replies(replies, fallback_file, tmp_path):
    (folder := tmp_path / "help").mkdir()
    (tmp_path / "questions.csv").write_text(QUESTIONS)
    task = {"task": "cdg_parlai:from_file", "cdg_file": str(tmp_path / "questions.csv")}
    model = f"{fallback_file} --knowledge-file {folder} --quote true --answerable-threshold 0"
    (folder / "old.txt").write_text("Tea costs two pounds.")
    assert set(replies(model, cdg_split="none", **task)) == {"Tea costs two pounds."}
    (folder / "old.txt").rename(folder / "new.txt").write_text("Tea is free.")
    assert set(replies(model, cdg_split="none", **task)) == {"Tea is free."}


def test_a_setting_saved_with_the_model_gives_new_replies(
    replies, fallback_file, film_task, tmp_path
):
    model = shutil.copytree(Path(fallback_file).parent, tmp_path / "copy") / "model"
    for text in ("Ask the desk.", "Call us."):
        opt = json.loads(Path(f"{model}.opt").read_bytes())
        opt |= {"fallback_text": text, "answerable_threshold": 1}
        Path(f"{model}.opt").write_text(json.dumps(opt))
        assert set(replies(str(model), **film_task)) == {text}


def test_an_edit_to_one_s_own_agent_gives_new_replies(replies, train, tmp_path, monkeypatch):
    source = shutil.copy(
        Path(__file__).parents[1] / "examples/own_method/pooled.py", tmp_path / "my.py"
    )
    monkeypatch.syspath_prepend(tmp_path)
    model = train(
        model="my:PooledAgent",
        task_prompt_length=None,
    )
    replies(model)
    source.write_text(source.read_text() + "# edited\n")
    replies(model)
    assert len(list((tmp_path / "out" / "cache").iterdir())) == 2


def test_a_resumed_report_samples_as_an_unbroken_one(replies, model_file, tmp_path):
    flags = {"batchsize": 4}
    unbroken = replies(f"{model_file} --inference nucleus", **flags)
    (cache,) = (tmp_path / "out" / "cache").iterdir()
    cache.write_text(cache.read_text()[:-9])
    assert replies(f"{model_file} --inference nucleus", **flags) == unbroken


def test_turns_that_someone_has_filled_in_are_kept(replies, model_file, tmp_path):
    replies(model_file)
    turns = tmp_path / "out" / "turns.jsonl"
    turns.write_text(filled := turns.read_text().replace("null", '"My reply."', 1))
    replies(model_file)
    assert turns.read_text() == filled


def test_a_second_report_into_one_folder_is_refused(replies, model_file, monkeypatch):
    answer = Model.answer

    def answer_beside_another(*args):
        monkeypatch.undo()
        with pytest.raises(CdgError, match="another report is being written"):
            replies(model_file)
        return answer(*args)

    monkeypatch.setattr(Model, "answer", answer_beside_another)
    assert len(replies(model_file)) == 8


def test_a_stock_task_s_later_turns_are_asked_with_their_history(replies, model_file, tmp_path):
    (tmp_path / "chat.txt").write_text("text:Hi\tlabels:Hello\ntext:Bye\tlabels:So long")
    replies(model_file, task="fromfile", fromfile_datapath=str(tmp_path / "chat.txt"))
    turns = (tmp_path / "out" / "turns.jsonl").read_text().splitlines()
    assert [json.loads(turn)["history"] for turn in turns] == [["Hi"], ["Hi", "Hello", "Bye"]]


def test_what_is_measured_is_what_is_served(replies, model_file, load, tmp_path):
    chats = [[f"This is turn {n} of {size}." for n in range(size)] for size in range(3, 19, 2)]
    rows = "\n".join(json.dumps({"history": chat, "response": "Yes."}) for chat in chats)
    (tmp_path / "chats.jsonl").write_text(rows)
    task = {"task": "cdg_parlai:from_file", "cdg_file": str(tmp_path / "chats.jsonl")}
    measured = replies(f"{model_file} --text-truncate 48 --dtype fp32", cdg_split="none", **task)
    turns = map(json.loads, (tmp_path / "out" / "turns.jsonl").read_text().splitlines())

    def served(url, history):
        roles = ("user", "assistant")
        messages = [{"role": roles[n % 2], "content": text} for n, text in enumerate(history)]
        found = requests.post(f"{url}/v1/chat/completions", json={"messages": messages})
        return found.json()["choices"][0]["message"]["content"]

    with serve(load(text_truncate=48, interactive_mode=True).replier) as url:
        assert [served(url, turn["history"]) for turn in turns] == measured
