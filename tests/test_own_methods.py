"""A loss, a decoding rule and a reranker of one's own, and what a model's file says of itself."""

import shutil
from dataclasses import replace
from functools import partial
from importlib import import_module
from pathlib import Path

import pytest
import torch
from parlai.scripts.eval_model import EvalModel

import cdg_parlai
from cdg_parlai import CdgError, Loss, Request
from cdg_parlai.core.model_files import read_defaults, write_companions
from cdg_parlai.engine.checkpoint import Checkpoint
from cdg_parlai.replying.extended import Ruled
from cdg_parlai.replying.load import load_replier
from tests import tiny

EXAMPLES = Path(__file__).parents[1] / "examples" / "own_method"
REQUESTS = [Request.of(f"Is the {thing} over there?", tiny.GLAD) for thing in ("train", "shop")]


@pytest.fixture(autouse=True)
def examples(monkeypatch):
    monkeypatch.syspath_prepend(EXAMPLES)


class Probe(Loss):
    def __init__(self, width):
        super().__init__()
        self.head = torch.nn.Linear(width, 1)

    def forward(self, reply):
        return self.head(reply.hidden).mean()


def test_a_loss_adds_its_mean_and_reaches_the_model_and_its_own_weights(backbones):
    model, _ = tiny.build(backbones["llama"], alpha=0)
    turns = tiny.turns(model.train().vocabulary)

    def total(loss, batch=turns):
        model.extra_loss = loss
        return sum(part.loss for part in model.passes(batch, 40))

    def mean_log_prob(turn, attributes):
        return -total(None, [replace(turn, attributes=attributes, pseudo=[])]).item()

    leads = [mean_log_prob(t, t.attributes) - mean_log_prob(t, r) for t in turns for r in t.pseudo]
    expected = sum(max(0, 0.5 - lead) for lead in leads) / 2 / len(turns)
    added = total(import_module("margin").Margin()) - total(None)
    assert added.item() == pytest.approx(expected, abs=1e-4)
    (-total(None) + total(Probe(model.backbone.width))).backward()
    for name in ("task_prompt", "extra_loss.head.weight"):
        assert model.trained_weights()[name].grad.abs().max() > 1e-4


def test_the_example_loss_gets_its_rivals_in_training_and_the_file_records_the_run(
    train, monkeypatch
):
    margin, rivals = import_module("margin").Margin, []
    forward = margin.forward
    monkeypatch.setattr(
        margin, "forward", lambda *a: rivals.append(len(a[1].rival_log_probs)) or forward(*a)
    )
    run = partial(train, model="margin:MarginAgent", task_prompt_length=None, max_train_steps=1)
    first = Checkpoint.load(file := run(seed=7, learningrate=0.02)).record
    assert rivals == [2] * 4
    data = Checkpoint.load(f"{file}.checkpoint").training["loop"]["data"]
    expected = {"seed": 7, "steps": 1, "learning_rate": 0.02, "examples_per_step": 4, "data": data}
    assert expected.items() < first.items()
    run(model_file=(further := run(init_model=file)), init_model=file, max_train_steps=2)
    resumed = Checkpoint.load(f"{further}.checkpoint").record
    assert (resumed["steps"], resumed["earlier"], first["earlier"]) == (2, first, None)


def test_a_rule_sees_each_request_s_own_beams_while_others_leave_the_batch(load):
    replier = load(inference="beam", beam_size=2, beam_block_ngram=-1).replier
    vocabulary = replier.model.vocabulary
    scripts = ["Yes.", "It is not over there."]
    tokens = dict(zip((r.history for r in REQUESTS), map(vocabulary.ended, scripts), strict=True))

    def recite(request, written, logits):
        script, logits = tokens[request.history], torch.zeros_like(logits)
        for beam, said in enumerate(written.tolist()):
            is_on_course = said == script[: len(said)] != script
            logits[beam, script[len(said) * is_on_course]] += 99 * is_on_course
        return logits

    assert [
        r.text for r in replace(replier, adjust=partial(Ruled, recite)).reply(REQUESTS)
    ] == scripts
    with pytest.raises(CdgError, match="should return a tensor of its logits' shape"):
        replace(replier, adjust=partial(Ruled, lambda *_: None)).reply(REQUESTS)


def test_the_example_rule_and_reranker_run_a_model_that_is_trained_already(model_file, monkeypatch):
    fresh = cdg_parlai.load(
        model_file, model="fresh:FreshAgent", reuse_cost=-99, beam_block_ngram=-1
    )
    (looping,) = fresh.reply("Hello").candidates
    assert looping.text.count(looping.text[0]) >= looping.tokens == 12

    monkeypatch.setattr(import_module("on_topic"), "long_words", set)  # a tiny model has no words
    chosen = cdg_parlai.load(
        model_file, model="on_topic:OnTopicAgent", inference="nucleus", beam_size=8
    ).reply(asked := "The quick fox")
    merits = [c.score + 2 * len(set(c.text) & set(asked)) for c in chosen.candidates]
    assert (len(merits), merits) == (8, sorted(merits, reverse=True))
    assert chosen.text == chosen.candidates[0].text
    assert list(chosen.candidates) != sorted(chosen.candidates, key=lambda c: -c.score)


def test_a_model_whose_module_is_missing_says_so(model_file, tmp_path):
    file = shutil.copy(model_file, tmp_path)
    write_companions(file, read_defaults(model_file) | {"model": "mislaid:Agent"})
    for opening in (cdg_parlai.load, lambda file: EvalModel.main(model_file=file)):
        with pytest.raises(CdgError, match="needs the module mislaid, which holds its agent Agent"):
            opening(file)
    with pytest.raises(CdgError, match="needs its own agent, mislaid:Agent"):
        load_replier(file)
