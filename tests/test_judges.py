"""The `classifier` and `mae` agents."""

import math
from pathlib import Path

import pytest
import torch
import transformers
from hypothesis import given, strategies
from parlai.core.agents import create_agent
from parlai.core.message import Message
from parlai.core.params import ParlaiParser
from parlai.scripts.eval_model import EvalModel
from sklearn.metrics import accuracy_score, balanced_accuracy_score, roc_auc_score

from cdg_parlai import CdgError
from cdg_parlai.core.attributes import Schema
from cdg_parlai.engine.checkpoint import Checkpoint
from cdg_parlai.engine.text.reading import by_length
from cdg_parlai.methods.judge import Case
from cdg_parlai.tasks import sample
from tests.test_layout import quick

GLAD = {"emotion": "happiness", "act": "question"}
TEXTS = ["Hi!", "How soon can we enjoy that lovely view, do you think?", "", "我不知道 " * 999]
VALID = {"task": "cdg_parlai:sample", "batchsize": 7, "dtype": "fp32"}


@pytest.fixture(params=["judge_file", "mae_file"])
def judge(request, load):
    return load(request.getfixturevalue(request.param))


def replies(agent, *turns):
    return agent.batch_act(
        [agent.clone().observe(Message(turn, episode_done=True)) for turn in turns]
    )


@quick
@given(strategies.lists(strategies.integers(1, 60), max_size=40), strategies.integers(1, 200))
def test_batches_hold_every_row_once_and_keep_to_the_budget(lengths, budget):
    batches = list(by_length(lengths, budget))
    assert sorted(index for batch in batches for index in batch) == list(range(len(lengths)))
    for batch in batches:
        assert len(batch) == 1 or len(batch) * max(lengths[i] for i in batch) <= budget


def test_a_score_does_not_depend_on_batch_neighbours(judge):
    turns = [{"response": text, "attributes": GLAD} for text in TEXTS]
    together = [reply["scores"] for reply in replies(judge, *turns)]
    assert together[0] != together[1]
    for turn, scores in zip(turns, together, strict=True):
        assert replies(judge, turn)[0]["scores"] == pytest.approx(scores, abs=1e-5)


def test_a_judge_reads_the_response_and_not_the_history(judge):
    typed, named = replies(
        judge,
        {"text": TEXTS[1], "attributes": GLAD},
        {"text": "Something else.", "response": TEXTS[1], "attributes": GLAD},
    )
    assert named["scores"] == pytest.approx(typed["scores"], abs=1e-5)
    assert "emotion" in typed["text"]


def test_an_unknown_attribute_lists_the_known_ones(judge):
    with pytest.raises(CdgError, match='"mood"; this model knows emotion, act'):
        replies(judge, {"response": "Hi!", "attributes": {"mood": "glad"}})


def test_a_typed_special_token_is_text(judge):
    inner = judge.model.reading.encode("a <mask> </s> b")[1:-1]
    assert min(inner) > judge.model.reading.mask


@pytest.mark.parametrize("kind", ["t5", "bart"])
@pytest.mark.parametrize("evidence", [False, True])
def test_mae_equals_the_whole_model_on_one_claim(train_judge, load, reader, kind, evidence):
    agent = load(
        train_judge("mae", backbone=reader[kind], prompt_length=3, value_evidence=evidence)
    )
    plain = transformers.AutoModelForSeq2SeqLM.from_pretrained(reader[kind]).eval()
    tokenizer = transformers.AutoTokenizer.from_pretrained(reader[kind])
    embed, prompts = plain.get_input_embeddings(), agent.model.prompts * agent.model._unit

    def words(text):
        return tokenizer(text, add_special_tokens=False).input_ids

    def ask(text, name):
        """The log-odds of yes, and the value's log-likelihood."""
        value = words(f" {GLAD[name]}")
        question = value + words(f" The {name} controls the response<mask>")
        start = embed(torch.tensor([plain.config.decoder_start_token_id]))
        encoder = torch.cat([prompts[0], embed(torch.tensor(tokenizer(text).input_ids))])
        decoder = torch.cat([start, prompts[1], embed(torch.tensor(question))])
        logits = plain(inputs_embeds=encoder[None], decoder_inputs_embeds=decoder[None]).logits[0]
        likelihood = logits[3:].log_softmax(dim=1)[range(len(value)), value].sum()
        return logits[-1, words(" yes")[-1]] - logits[-1, words(" no")[-1]], likelihood

    def expected(text, name):
        log_odds, likelihood = ask(text, name)
        return (log_odds + evidence * (likelihood - ask("", name)[1])).sigmoid().item()

    for text, fields in zip(
        TEXTS[:2], agent.model.assess([(t, GLAD) for t in TEXTS]), strict=False
    ):
        assert fields["scores"] == pytest.approx({n: expected(text, n) for n in GLAD}, abs=1e-5)


def test_mae_s_trees_give_the_loss_and_gradient_of_transformers_rows(train_judge, load):
    model = load(train_judge("mae")).model
    texts = ["Hi!", TEXTS[1], "No."]
    personas = [
        {"persona": tuple(f"i like {n * 'x'}." for n in range(size))} for size in (1, 30, 2)
    ]
    model.schema = Schema({}, is_open=True)
    cases = [Case(model.reply_tokens(t), p, True) for t, p in zip(texts, personas, strict=True)]

    def gradient(reads_trees):
        model.reads_trees, model.prompts.grad = reads_trees, None
        found = model.judge(cases, 10**6, torch.Tensor.backward)
        return [trial.loss for each in found for trial in each.trials], model.prompts.grad

    assert model.reads_trees
    torch.testing.assert_close(gradient(True), gradient(False), atol=1e-4, rtol=1e-3)


def test_mae_gives_a_persona_the_score_of_its_best_sentence(train_judge, load, persona_task):
    judge = load(train_judge("mae", **persona_task)).model
    sentences = ["i like to skate.", "i have two dogs.", "i am tall."]
    asked = [sentences, *([each] for each in sentences)]
    whole, *parts = (
        each["scores"]["persona"]
        for each in judge.assess([("Woof.", {"persona": a}) for a in asked])
    )
    assert len(set(parts)) == 3
    assert whole == pytest.approx(max(parts), abs=1e-5)


def test_a_stored_mae_goes_on_reading_a_persona_whole(mae_file):
    stored = Path(__file__).parent / "release/e30e4c8/models/mae/model"
    assert not Checkpoint.load(stored).architecture["by_sentence"]
    assert Checkpoint.load(mae_file).architecture["by_sentence"]


def test_mae_saves_only_its_prompts(mae_file):
    assert list(Checkpoint.load(mae_file).weights) == ["prompts"]


def test_mae_sets_a_persona_against_the_next_reply_s(train_judge, load, persona_task):
    agent = load(train_judge("mae", **persona_task))
    said = {"i ski": ["i ski.", "i nap."], "i sew": ["i sew."], "hi": ["i run."]}
    gold = [{"eval_labels": [text], "attributes": {"persona": own}} for text, own in said.items()]
    asked = [("i ski", {"persona": tuple(said[text])}) for text in ("i ski", "i sew")]
    own, other = (each["scores"]["persona"] for each in agent.model.assess(asked))
    loss = replies(agent, *gold)[0]["metrics"]["loss"].value()
    assert loss == pytest.approx(-(math.log(own) + math.log(1 - other)) / 2, abs=1e-4)


@torch.no_grad()
def test_mae_without_a_prompt_is_the_backbone_s_own_yes_or_no_on_any_attribute(reader):
    flags = {"init_opt": "cdg_parlai/mae/no_prompt", "backbone": reader["t5"], "dtype": "fp32"}
    agent = create_agent(ParlaiParser(add_model_args=True).parse_kwargs(**flags))
    plain = transformers.AutoModelForSeq2SeqLM.from_pretrained(reader["t5"]).eval()
    encode = transformers.AutoTokenizer.from_pretrained(reader["t5"]).encode
    asked = [1, *encode(" glad The mood controls the response<mask>")[1:-1]]
    logits = plain(torch.tensor([encode("Hi!")]), decoder_input_ids=torch.tensor([asked])).logits
    expected = (logits[0, -1, encode(" yes")[-2]] - logits[0, -1, encode(" no")[-2]]).sigmoid()
    (found,) = agent.model.assess([("Hi!", {"mood": "glad"})])
    assert found["scores"]["mood"] == pytest.approx(expected.item(), abs=1e-5)


def test_mae_s_auroc_is_scikit_learn_s(load, mae_file):
    agent, examples = load(mae_file), sample.load()["valid"]
    claims = [
        (example, name, value)
        for example in examples
        for name, values in agent.schema.values.items()
        for value in values
    ]
    judged = agent.model.assess(
        [(example.response, {name: value}) for example, name, value in claims]
    )
    expected = roc_auc_score(
        [example.attributes[name] == value for example, name, value in claims],
        [score for fields in judged for score in fields["scores"].values()],
    )
    found = EvalModel.main(model_file=mae_file, **VALID)["auroc"].value()
    assert found == pytest.approx(expected, abs=1e-3)


def test_the_classifier_learns_and_its_accuracy_is_scikit_learn_s(load, judge_file):
    examples = sample.load()["valid"]
    judged = load(judge_file).model.assess([(example.response, {}) for example in examples])
    report = EvalModel.main(model_file=judge_file, **VALID)
    for name in GLAD:
        gold = [example.attributes[name] for example in examples]
        predicted = [fields["predicted"][name] for fields in judged]
        assert report[f"{name}_acc"] == accuracy_score(gold, predicted)
        assert report[f"{name}_macro_acc"].value() == pytest.approx(
            balanced_accuracy_score(gold, predicted)
        )
    assert report["act_acc"].value() > 0.55  # chance is a third


@pytest.mark.parametrize("agent", ["classifier", "mae"])
def test_the_size_of_a_pass_does_not_change_training(train_judge, agent):
    flags = {"optimizer": "sgd", "max_train_steps": 3}
    whole, split = (
        Checkpoint.load(train_judge(agent, tokens_per_pass=size, **flags)).weights
        for size in (9999, 1)
    )
    torch.testing.assert_close(split, whole, atol=1e-4, rtol=1e-4)


def test_bad_settings_are_refused_by_name(train_judge, reader, persona_task, film_task):
    for agent, flags, message in [
        ("classifier", persona_task, "persona is free text"),
        ("classifier", film_task, 'no "attributes" field'),
        ("classifier", {"backbone": reader["t5"]}, "should be an encoder,"),
        ("mae", {"backbone": reader["encoder"]}, "should be an encoder-decoder"),
        ("mae", {"dtype": "fp16"}, "overflows in T5"),
        ("mae", {"prompt_length": 0}, "nothing to train"),
        ("mae", {"text_truncate": 9}, "--text-truncate is not supported"),
    ]:
        with pytest.raises(CdgError, match=message):
            train_judge(agent, **flags)
