"""ParlAI's own scripts and flags, with our agent."""

import json
import math
from pathlib import Path

import pytest
from parlai.core.metrics import BleuMetric, F1Metric
from parlai.core.opt import Opt
from parlai.core.params import ParlaiParser
from parlai.core.torch_generator_agent import TorchGeneratorAgent
from parlai.scripts import train_model
from parlai.scripts.display_model import DisplayModel
from parlai.scripts.eval_model import EvalModel
from parlai.scripts.interactive import Interactive
from parlai.scripts.self_chat import SelfChat

import cdg_parlai
from cdg_parlai import CdgError
from cdg_parlai.compat import flags as inherited
from cdg_parlai.compat.presets import preset_files
from cdg_parlai.engine.checkpoint import Checkpoint

SAMPLE = "cdg_parlai:sample"


@pytest.fixture
def stock_task(tmp_path):
    file = tmp_path / "chat.txt"
    turns = [
        f"text:Hi {n}\tlabels:Hello\ntext:Bye\tlabels:See you\tepisode_done:True" for n in range(9)
    ]
    file.write_text("\n".join(turns))
    return {"task": "fromfile", "fromfile_datapath": str(file)}


def test_evaluation_reports_parlai_s_metrics_of_the_logged_replies(model_file, tmp_path):
    log = tmp_path / "log.jsonl"
    report = EvalModel.main(task=SAMPLE, model_file=model_file, batchsize=5, world_logs=str(log))
    pairs = [json.loads(line)["dialog"][0] for line in log.read_text().splitlines()]
    assert report["exs"] == len(pairs) == 54
    assert set(pairs[0][0]["attributes"]) == {"emotion", "act"}
    texts = [(reply["text"], turn["eval_labels"]) for turn, reply in pairs]
    assert report["f1"] == pytest.approx(sum(F1Metric.compute(*t).value() for t in texts) / 54)
    for k in range(1, 5):
        expected = sum(BleuMetric.compute(*text, k).value() for text in texts) / 54
        assert report[f"bleu-{k}"].value() == pytest.approx(expected)
    assert report["ppl"].value() == pytest.approx(math.exp(report["loss"].value()))


def test_batching_does_not_change_an_evaluation(model_file):
    def evaluate(**flags):
        report = EvalModel.main(task=SAMPLE, model_file=model_file, dtype="fp32", **flags)
        return [report[key].value() for key in ("exs", "ppl", "f1", "gen_n_toks")]

    assert evaluate(batchsize=4, dynamic_batching="full") == pytest.approx(evaluate(), rel=1e-4)


def test_display_model_shows_attributes_replies_and_token_losses(model_file, capsys):
    fields = "attributes,token_losses"
    DisplayModel.main(task=SAMPLE, model_file=model_file, num_examples=1, display_add_fields=fields)
    shown = capsys.readouterr().out
    assert all(field in shown for field in ("[attributes]", "[dcg]", "[token_losses]"))


@pytest.mark.parametrize("flags", [{}, {"task": SAMPLE, "seed_messages_from_task": True}])
def test_self_chat(model_file, tmp_path, flags):
    chat, *_ = SelfChat.main(model_file=model_file, outfile=str(tmp_path / "chat"), **flags)
    assert len(chat) == 6
    assert all(turn["text"].strip() for pair in chat[1:] for turn in pair)


@pytest.mark.parametrize("flags", [{}, {"task": "cdg_parlai:dailydialog_cg"}])
def test_interactive_chats_over_several_episodes(model_file, monkeypatch, capsys, flags):
    typed = iter(["Hello", "", "[DONE]", "Again", "[EXIT]"])
    monkeypatch.setattr("builtins.input", lambda _: next(typed))
    Interactive.main(model_file=model_file, attributes="act=question", **flags)
    assert capsys.readouterr().out.count("[dcg]:") == 3


def test_a_stock_task_without_attributes_trains(train, load, stock_task):
    agent = load(train(**stock_task))
    assert agent.schema.values == {}
    assert agent.respond("Hi").strip()


def test_multitasking_with_dynamic_batches_tensorboard_and_world_logs(train, stock_task, tmp_path):
    model = train(
        **stock_task | {"task": f"fromfile,{SAMPLE}"},
        dynamic_batching="batchsort",
        eval_dynamic_batching="off",
        tensorboard_log=True,
        skip_generation=False,
        world_logs=str(tmp_path / "log.jsonl"),
    )
    report = json.loads(Path(f"{model}.trainstats").read_text())["final_valid_report"]
    alone = EvalModel.main(task=SAMPLE, model_file=model, dtype="fp32", batchsize=4, num_examples=4)
    assert report[f"{SAMPLE}/ppl"] == pytest.approx(alone["ppl"].value(), rel=1e-4)
    assert len([key for key in report if key.endswith("/bleu-1")]) == 2
    assert list(Path(f"{model}.tensorboard").glob("events*"))
    assert len(list(tmp_path.glob("log*.jsonl"))) == 2


def test_a_flag_with_an_equals_sign_overrides_the_saved_one(model_file):
    arguments = ["-t", SAMPLE, "-mf", model_file, "-ne", "2", "--label-truncate=2"]
    assert EvalModel.main(*arguments)["gen_n_toks"].value() <= 2


@pytest.mark.parametrize(
    "flags",
    [
        {"fp16": True},
        {"person_tokens": True},
        {"dict_tokenizer": "bpe"},
        {"inference": "delayedbeam"},
        {"lr_scheduler": "reduceonplateau"},
        {"beam_size": 3},
        {"temperature": 0},
        {"disentanglement_weight": 2},
        {"text_truncate": 0},
        {"update_freq": 0},
        {"dict_file": "words.dict"},
        {"save_after_valid": False},
        {"validation_metric": "bleu9"},
    ],
    ids=str,
)
def test_an_unusable_flag_is_refused_by_name(train, flags):
    with pytest.raises(CdgError, match=inherited.flag(*flags)):
        train(**flags)


def test_a_flag_that_has_no_effect_says_so(load, warnings):
    load(topp=0.5)
    assert "--topp has no effect with --inference greedy" in warnings


def test_every_inherited_agent_flag_is_accounted_for():
    parser = ParlaiParser(add_parlai_args=False)
    TorchGeneratorAgent.add_cmdline_args(parser)
    working = """help interactive_mode gpu no_cuda rank_candidates skip_generation
        optimizer learningrate gradient_clip weight_decay warmup_updates warmup_rate update_freq
        truncate use_reply beam_block_list_filename""".split()  # noqa: SIM905
    refused = ["dict_file", *" ".join(inherited._REFUSED.values()).split()]
    known = {*working, *refused, *inherited._CHOICES, *inherited._DEPENDENT}
    assert {action.dest for action in parser._actions} - known <= set(cdg_parlai.dcg.METHOD.rules())


@pytest.mark.parametrize("preset", preset_files())
def test_a_preset_sets_only_real_flags(preset):
    settings = Opt.load_init(preset)
    task, model = (
        settings.get("task", "cdg_parlai:dailydialog_cg"),
        settings.get("model", "cdg_parlai:dcg"),
    )
    model = "cdg_parlai:fallback" if "budget/fallback" in preset else model
    real = train_model.setup_args().parse_kwargs(task=task, model=model)
    assert set(settings) <= set(real)


@pytest.mark.parametrize(
    ("ablation", "trained"),
    [
        ("no_attribute_prompt", {"task_prompt"}),
        ("no_task_prompt", {"conditioner"}),
        ("no_disentanglement", {"task_prompt", "conditioner"}),
    ],
)
def test_the_paper_s_preset_and_its_ablations_train_and_evaluate(train, ablation, trained):
    presets = f"cdg_parlai/dcg/dailydialog_paper,cdg_parlai/dcg/{ablation}"
    model = train(init_opt=presets, task_prompt_length=None)
    weights = Checkpoint.load(model).weights
    assert {name.split(".")[0] for name, weight in weights.items() if weight.numel()} == trained
    report = json.loads(Path(f"{model}.trainstats").read_text())["train_reports"][-1]
    assert ("disentanglement" in report) == (ablation == "no_task_prompt")


def test_a_training_preset_does_not_crash_evaluation(model_file):
    flags = {"task": SAMPLE, "model_file": model_file, "num_examples": 1}
    assert EvalModel.main(init_opt="cdg_parlai/dcg/one_hour", **flags)["exs"] == 1


def test_an_unknown_preset_lists_the_known_ones():
    with pytest.raises(CdgError, match="cdg_parlai/dcg/one_hour"):
        Opt.load_init("cdg_parlai/dcg/one_huor")


def test_other_agents_keep_the_stock_training_loop(tmp_path):
    assert cdg_parlai.dcg
    flags = {"task": SAMPLE, "model": "repeat_label", "model_file": str(tmp_path / "model")}
    loop = train_model.TrainLoop(train_model.setup_args().parse_kwargs(**flags))
    assert type(loop) is train_model.TrainLoop
