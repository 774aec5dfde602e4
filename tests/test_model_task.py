"""A model is scored on the split that it was trained on, and its data fits its limits."""

import json
from collections import Counter
from pathlib import Path

import pytest
from parlai.core.teachers import create_task_agent_from_taskname
from parlai.scripts import train_model
from parlai.scripts.eval_model import EvalModel

from cdg_parlai import CdgError
from cdg_parlai.evaluation.calibrate import Calibrate
from cdg_parlai.reporting.command import Report
from tests import days, personas

SUPPORT = str(Path(__file__).parents[1] / "examples" / "support.csv")
OWN = {"task": "cdg_parlai:from_file", "cdg_file": SUPPORT}
DAILY = "cdg_parlai:dailydialog_cg"


def teacher(**flags):
    opt = train_model.setup_args().parse_kwargs(**{"batchsize": 1} | flags)
    return create_task_agent_from_taskname(opt)[0]


def texts(**flags):
    return {turn["text"] for turn in teacher(**flags)}


@pytest.fixture(scope="module")
def seventh(train):
    return train(cdg_split_seed=7, **OWN)


@pytest.fixture
def scored(tmp_path):
    """The turns that `eval_model` scores."""

    def run(*arguments):
        log = tmp_path / "log.jsonl"
        quick = "-dt test -bs 16 --skip-generation true --world-logs"
        EvalModel.main(*arguments, *quick.split(), str(log))
        return {json.loads(line)["dialog"][0][0]["text"] for line in log.read_text().splitlines()}

    return run


@pytest.fixture
def corpora(tmp_path):
    days.write(tmp_path / "dailydialog")
    personas.write(tmp_path / "ConvAI2")
    return str(tmp_path)


@pytest.mark.parametrize("task", ["", "-t {task}", "-t {task} --cdg-file {cdg_file}"])
def test_eval_model_takes_the_task_and_its_split_from_the_model(seventh, scored, task):
    held_out = texts(datatype="test", cdg_split_seed=7, **OWN)
    assert scored("-mf", seventh, *task.format(**OWN).split()) == held_out
    assert held_out != texts(datatype="test", **OWN)


@pytest.mark.parametrize("given", ["--cdg-split-seed 0", "--cdg-split-seed=0"])
def test_a_split_that_is_given_wins_with_a_warning(seventh, scored, given, warnings):
    assert scored("-mf", seventh, *given.split()) == texts(datatype="test", **OWN)
    assert [each for each in warnings if "trained with --cdg-split-seed 7" in each]


def test_another_file_does_not_get_the_model_s_test_file(train, scored, tmp_path):
    for name in ("test", "new"):
        (tmp_path / f"{name}.csv").write_text(
            f"history,response,tone,intent\n{name}?,Yes.,casual,ask"
        )
    model = train(cdg_test_file=str(tmp_path / "test.csv"), **OWN)
    assert scored("-mf", model) == {"test?"}
    new = ["--cdg-file", str(tmp_path / "new.csv"), "--cdg-split", "none"]
    assert scored("-mf", model, *new) == {"new?"}


def test_building_on_a_model_keeps_its_test_rows_out(train, seventh, scored):
    built = train(init_model=seventh, **OWN)
    assert scored("-mf", built) == texts(datatype="test", cdg_split_seed=7, **OWN)


def test_building_on_the_zoo_s_model_trains_on_the_corpus_not_its_written_replies(corpora):
    flags = {"task": DAILY, "datapath": corpora, "datatype": "train:evalmode"}
    assert texts(init_model="zoo:cdg_parlai/dailydialog/model", **flags) == texts(**flags)


def test_a_report_takes_the_split_too_and_refuses_to_mix_two(train, seventh, tmp_path):
    flags = {"out": str(tmp_path), "metrics": "", "num_examples": 1, "grid_contexts": 0}
    assert Report.main(models=[seventh], **flags | OWN)["data"]["cdg_split_seed"] == 7
    models = [seventh, train(**OWN)]
    with pytest.raises(CdgError, match=f"{models[1]} was trained with --cdg-split-seed 0, but"):
        Report.main(models=models, **flags)
    chosen = Report.main(models=models, cdg_split_seed=7, **flags | OWN)
    assert [len(system["notes"]) for system in chosen["systems"][:2]] == [0, 1]


def test_calibrate_takes_the_model_s_task(train_fallback, film_task):
    model = train_fallback(
        cdg_split="unseen_films",
        cdg_negatives="paper",
    )
    opt = Calibrate.setup_args().parse_kwargs(model_file=model, datapath=film_task["datapath"])
    assert opt["task"] == film_task["task"]
    assert (opt["cdg_split"], opt["cdg_negatives"]) == ("unseen_films", "paper")


@pytest.mark.parametrize(
    ("flags", "leaks"),
    [
        ({}, False),
        ({"init_opt": "cdg_parlai/dcg/dailydialog_paper"}, True),
        ({"init_opt": "cdg_parlai/budget/dcg_paper"}, True),
    ],
)
def test_only_the_paper_s_presets_train_on_histories_that_hold_test_replies(corpora, flags, leaks):
    flags = flags | {"task": DAILY, "datapath": corpora}
    tested = {turn["eval_labels"][0] for turn in teacher(datatype="test", **flags)}
    trained = {
        line for each in texts(datatype="train:evalmode", **flags) for line in each.split("\n")
    }
    assert bool(tested & trained) is leaks


@pytest.mark.parametrize("order", [1, -1])
def test_tasks_that_train_together_each_keep_their_own_default_split(corpora, order):
    both = ",".join([DAILY, "cdg_parlai:convai2_cg"][::order])
    opt = train_model.setup_args().parse_kwargs(task=both, datapath=corpora)
    sizes = [len(each.examples) for each in create_task_agent_from_taskname(opt)[0].tasks]
    clean = teacher(task=DAILY, cdg_split="clean", datapath=corpora)
    assert sizes[::order][0] == len(clean.examples)


def test_a_held_out_reply_is_in_no_training_history(tmp_path):
    rows = [
        f'Hi {n},First {n},{"ab"[n % 2]},x\n"Hi {n}\nFirst {n}\nSo?",Next,a,y' for n in range(30)
    ]
    (tmp_path / "chats.csv").write_text(
        "\n".join(["history,response,tone,act", *rows, "Oh,Ah,b,y"])
    )
    flags = OWN | {"cdg_file": str(tmp_path / "chats.csv"), "cdg_holdout": "tone=b,act=x"}
    trained = "\n".join(texts(datatype="train:evalmode", **flags)) + "\n"
    assert [n for n in range(1, 30, 2) if f"First {n}\n" in trained] == []
    assert "First 2\n" in trained or "First 4\n" in trained


def test_a_stream_is_shuffled_and_balanced_as_plain_training_is():
    def served(datatype):
        source = teacher(datatype=datatype, cdg_balance=1, **OWN)
        return [source.act()["text"] for _ in range(2 * source.num_examples())]

    assert served("train:stream") == served("train")


@pytest.mark.parametrize("datatype", ["train:stream", "train:ordered"])
def test_workers_get_different_examples(datatype, monkeypatch):
    served = Counter()
    monkeypatch.setattr("cdg_parlai.tasks.base.num_workers", lambda: 2)
    for rank in range(2):
        monkeypatch.setattr("cdg_parlai.tasks.base.get_rank", lambda rank=rank: rank)
        source = teacher(task="cdg_parlai:sample", datatype=datatype, cdg_balance=0)
        served.update(str(source.act()) for _ in range(source.num_examples() // 2))
    assert set(served.values()) == {1}


def test_a_share_of_one_s_own_file_is_a_share():
    assert teacher(cdg_train_share=0.5, **OWN).num_examples() == teacher(**OWN).num_examples() / 2


@pytest.fixture
def long_replies(tmp_path):
    """Each digit is a token, and with the first space and the end a reply has two more."""

    def write(*digits):
        rows = [f"Say {n}.,{'7' * count},calm" for n, count in enumerate(digits)]
        (tmp_path / "long.csv").write_text("\n".join(["history,response,tone", *rows]))
        task = OWN | {"cdg_file": str(tmp_path / "long.csv"), "cdg_split": "none"}
        return task | {"max_train_steps": 1, "label_truncate": None}

    return write


def test_the_default_limit_fits_the_replies(train, train_judge, load, long_replies, warnings):
    model = train(backbone="distilbert/distilgpt2", **long_replies(5, 300))
    limit = load(model).opt["label_truncate"]
    assert limit == len(load(model).vocabulary.encode(" " + "7" * 300 + "\n")) > 90
    judge = train_judge("classifier", **long_replies(5, 120))
    assert load(judge).opt["label_truncate"] == 122
    assert not [each for each in warnings if "cut" in each]


@pytest.mark.parametrize(("flags", "cut"), [({}, "1 of 3"), ({"label_truncate": 20}, "2 of 3")])
def test_replies_that_are_cut_are_counted(train, long_replies, warnings, flags, cut):
    train(**long_replies(5, 40, 88) | flags)  # the window has room for 64
    limit = flags.get("label_truncate", 64)
    notice = f"{cut} training replies are cut to {limit} tokens, and the longest has 90"
    assert sum(each.startswith(notice) for each in warnings) == 1
