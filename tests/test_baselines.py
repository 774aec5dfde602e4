"""The comparison agents: each goes through ParlAI's scripts, and does what defines it."""

from dataclasses import replace
from functools import cache
from statistics import fmean

import pytest
import torch
from parlai.core.agents import create_agent
from parlai.scripts.eval_model import EvalModel
from parlai.scripts.interactive import Interactive
from parlai.scripts.train_model import setup_args

from cdg_parlai import CdgError
from cdg_parlai.core.exchange import Request
from cdg_parlai.engine.checkpoint import Checkpoint
from cdg_parlai.methods.baselines.cocon import ContentBlock
from cdg_parlai.methods.baselines.fudge import Reweighted
from cdg_parlai.methods.baselines.pplm import Perturbation, Perturbed
from cdg_parlai.methods.generator import Turn
from tests.agents import as_model, read
from tests.tiny import GLAD, PERSONA, SAD

FOR_ATTRIBUTES = ["pretrained", "finetune", "ctrl", "prompt_tuning", "cat_prompt"]
FOR_ATTRIBUTES += ["fudge", "pplm", "cocon"]
HISTORIES = ["I got the job!", "We are moving to the coast.", "No.", "Where are my keys?"]


@pytest.fixture(scope="module")
def trained(train, train_fallback, reader):
    @cache
    def run(name, **flags):
        flags = {"model": f"cdg_parlai:{name}", "task_prompt_length": None} | flags
        if name == "fallback_pipeline":
            flags["classifier_backbone"] = reader["encoder"]
        return (train_fallback if name.startswith("fallback") else train)(**flags)

    return run


def texts(agent, attributes, **flags):
    requests = [Request.of(history, attributes) for history in HISTORIES]
    return [reply.text for reply in agent.replier.reply(requests, agent.settings.changed(**flags))]


def turns_of(agent, attributes):
    return [read(agent, history, attributes=attributes) for history in HISTORIES]


@pytest.mark.parametrize("name", [*FOR_ATTRIBUTES, "fallback_e2e", "fallback_pipeline"])
def test_it_trains_evaluates_and_chats(name, trained, film_task, monkeypatch, capsys):
    task = film_task if name.startswith("fallback") else {"task": "cdg_parlai:sample"}
    flags = {"model_file": trained(name), "dtype": "fp32"}
    report = EvalModel.main(**flags, **task, num_examples=4, batchsize=2)
    assert {"ppl", "bleu-1"} <= set(report)
    typed = iter(["Who is Ada?", "And then?", "[EXIT]"])
    monkeypatch.setattr("builtins.input", lambda _: next(typed))
    Interactive.main(**flags)
    assert capsys.readouterr().out.count(f"[{name}]:") == 2


@pytest.mark.parametrize("name", ["ctrl", "fudge", "pplm", "cocon"])
def test_it_works_on_personas(name, trained, load, persona_task):
    assert all(texts(load(trained(name, **persona_task)), PERSONA))


@pytest.mark.parametrize(
    ("name", "task", "message"),
    [
        ("ctrl", "integration_tests", 'no "attributes" field'),
        ("fudge", "integration_tests", 'no "attributes" field'),
        ("fallback_e2e", "cdg_parlai:sample", 'no "knowledge" field'),
        ("fallback_pipeline", "cdg_parlai:sample", 'no "answerable" field'),
        ("cat_prompt", "cdg_parlai:convai2_cg", "persona is free text"),
    ],
)
def test_a_task_that_lacks_its_field_is_named(name, task, message, trained, persona_task):
    with pytest.raises(CdgError, match=message):
        trained(name, task=task, datapath=persona_task["datapath"])


@pytest.mark.parametrize(
    ("name", "parts", "obeys"),
    [
        ("pretrained", set(), False),
        ("finetune", {"backbone"}, False),
        ("ctrl", {"backbone"}, True),
        ("prompt_tuning", {"task_prompt"}, False),
        ("cat_prompt", {"conditioner"}, True),
    ],
)
def test_what_it_trains_and_whether_it_sees_attributes(name, parts, obeys, trained, load):
    weights = Checkpoint.load(trained(name)).weights
    assert {key.split(".")[0] for key, weight in weights.items() if weight.numel()} == parts
    agent = load(trained(name))
    assert (texts(agent, GLAD) != texts(agent, SAD)) == obeys


def test_pretrained_can_be_told_in_words(trained, load):
    agent = load(trained("pretrained", attribute_text=True))
    line = agent.vocabulary.decode(agent.model.conditioner.tokens(GLAD | PERSONA))
    assert line.endswith("question; B's persona: i like to skate. i have two dogs.)\n")
    assert texts(agent, GLAD) != texts(agent, {})


def test_cat_prompt_updates_only_the_prompts_of_its_batchs_values(backbones):
    flags = {"model": "cdg_parlai:cat_prompt", "task": "cdg_parlai:sample", "dtype": "fp32"}
    agent = create_agent(setup_args().parse_kwargs(**flags, backbone=backbones["gpt2"]))
    conditioner = agent.model.conditioner
    for attributes in (GLAD, SAD):  # the second step must not go on with the first's momentum
        before = [prompt.clone() for prompt in conditioner.prompts]
        agent.observe(
            {"text": "Hi!", "attributes": attributes, "labels": ["Hello."], "episode_done": True}
        )
        agent.act()
        changed = [not torch.equal(*pair) for pair in zip(before, conditioner.prompts, strict=True)]
        assert {v for v, c in zip(conditioner._values, changed, strict=True) if c} == {
            *attributes.items()
        }


@pytest.mark.parametrize(("name", "off"), [("fudge", "fudge_strength"), ("pplm", "pplm_step_size")])
@pytest.mark.parametrize("family", ["gpt2", "llama"])
def test_at_zero_strength_it_is_the_backbone(name, off, family, trained, load, backbones):
    plain, agent = (load(trained(n, backbone=backbones[family])) for n in ("pretrained", name))
    assert texts(agent, GLAD, **{off: 0.0}) == texts(plain, GLAD)
    assert texts(agent, {}, **{off: 20.0}) == texts(plain, {})
    assert texts(agent, GLAD, **{off: 20.0}) != texts(plain, GLAD)


@pytest.mark.parametrize(
    ("name", "knob", "strength"),
    [("fudge", "fudge_strength", 20.0), ("pplm", "pplm_step_size", 3.0)],
)
def test_strength_raises_its_own_predictors_score(name, knob, strength, trained, load):
    agent = load(trained(name, max_train_steps=30, learningrate=0.01))
    model = agent.model

    def predicted(strength):
        scores = []
        for asked in (GLAD, SAD, {"emotion": "anger", "act": "inform"}):
            written = texts(agent, asked, **{knob: strength})
            for turn, text in zip(turns_of(agent, asked), written, strict=True):
                turn = replace(turn, reply=agent.vocabulary.whole_turn(text))
                (features,) = model.features([turn], next(model.passes([turn], 999)).replies)
                scores.append(model.log_prob(features, asked).mean().item())
        return fmean(scores)

    assert predicted(strength) > predicted(0.0) + 0.1


@torch.no_grad()
def test_fudge_adds_what_its_discriminator_makes_of_each_whole_prefix(trained, load):
    agent = load(trained("fudge"))
    model, turns = agent.model, turns_of(agent, GLAD)[:2]
    plain = model.start_unsteered(turns, 9)
    stepper = Reweighted(model, plain, [SAD, GLAD], 2.0, 5)
    stepper.advance(torch.tensor([1]), torch.tensor([[0, 0]]), torch.tensor([[40, 41]]))
    token = plain.logits[0, 1].argmax().item()
    future = model.log_prob(model.prefix_states([41, token])[-1], GLAD)
    torch.testing.assert_close(stepper.logits[0, 1, token], plain.logits[0, 1, token] + 2 * future)


def test_fudge_learns_the_same_without_running_the_backbone(trained, load):
    agent = load(trained("fudge"))
    turns = [replace(turn, reply=[40 + at, 41]) for at, turn in enumerate(turns_of(agent, GLAD))]
    scored, learnt = (next(agent.model.train(mode).passes(turns, 999)) for mode in (False, True))
    assert (len(scored.replies), len(learnt.replies)) == (len(turns), 0)
    torch.testing.assert_close(learnt.loss, scored.loss)


@torch.no_grad()
def test_pplm_makes_a_personas_words_likelier(trained, load, persona_task):
    agent = load(trained("pplm", **persona_task))
    turns, bag = turns_of(agent, PERSONA), agent.model.bag(PERSONA)
    off, on = (
        Perturbed(agent.model, turns, 9, Perturbation(size, 3, 0.01, 1)).logits[:, 0, bag].exp()
        for size in (0, 0.5)
    )
    assert (on.sum(dim=1) > 1.5 * off.sum(dim=1)).all()


@torch.no_grad()
def test_pplm_steers_a_turn_alike_in_any_batch(trained, load):
    agent, settings = load(trained("pplm")), Perturbation(0.1, 2, 0.01, 0.9)
    turns = [turns_of(agent, SAD)[1], turns_of(agent, GLAD)[2]]
    both, alone = (Perturbed(agent.model, each, 9, settings) for each in (turns, turns[1:]))
    for stepper in (both, alone):
        last = torch.tensor([len(stepper.logits) - 1])
        stepper.advance(last, torch.tensor([[0]]), torch.tensor([[40]]))
    torch.testing.assert_close(both.logits, alone.logits, atol=1e-3, rtol=0)


@pytest.mark.parametrize("family", ["gpt2", "llama"])
@torch.no_grad()
def test_cocon_writes_as_it_scores_and_hides_the_token_to_come(family, trained, load, backbones):
    model = load(trained("cocon", backbone=backbones[family])).model
    for weight in model.block.parameters():
        weight.normal_(std=0.5)
    turn, content = Turn([20, 21, 22], [30, 31, 32]), [50, 51]
    own, none = model.score([turn], [[content], [()]], [False, False])[0]
    assert not torch.allclose(own.log_probs, none.log_probs, atol=1e-3)
    stepper = model.start([Turn([9]), turn], [[7], content], 9)
    for at, token in enumerate(turn.reply):
        found = stepper.logits[-1, -1].log_softmax(dim=0)[token]
        assert found.item() == pytest.approx(own.log_probs[at].item(), abs=1e-4)
        last = torch.tensor([len(stepper.logits) - 1])
        stepper.advance(
            last, torch.tensor([[0, -1]]) % stepper.logits.shape[1], torch.tensor([[5, token]])
        )

    first, second = model.score([turn], [[[30]], [[99]]], [True, True])[0]
    assert first.log_probs[0].item() == pytest.approx(second.log_probs[0].item(), abs=1e-5)
    assert first.log_probs[1].item() != pytest.approx(second.log_probs[1].item(), abs=1e-4)


def test_cocon_s_block_passes_on_its_content_before_any_training():
    content, text = torch.eye(8)[:1], torch.eye(8)[1:2]
    changed = ContentBlock(8, 2)(content, text, bias=torch.full((1, 1), 50.0))
    assert (changed - text).argmax() == content.argmax()
    assert (changed - text).max() > 0.05


def test_cocon_trains_only_its_block_and_its_losses_fall(trained, load):
    files = [trained("cocon", max_train_steps=steps, learningrate=0.02) for steps in (1, 12)]
    assert {key.split(".")[0] for key in Checkpoint.load(files[1]).weights} == {"block"}
    flags = {"task": "cdg_parlai:sample", "num_examples": 8, "batchsize": 8, "dtype": "fp32"}
    early, late = (EvalModel.main(**flags, model_file=f)["reconstruction_loss"] for f in files)
    assert late.value() < early.value() - 0.1


def test_cocon_s_cycle_loss_joins_at_the_update_asked_for(trained):
    flags = {"max_train_steps": 2, "learningrate": 0.02}
    late, never, second = (
        Checkpoint.load(trained("cocon", **flags, **own)).weights["block.norm.weight"]
        for own in ({}, {"cocon_cycle_start": 2}, {"cocon_cycle_start": 1})
    )
    assert torch.equal(late, never)
    assert not torch.equal(never, second)


def test_the_end_to_end_verdict_is_read_from_its_words(trained, load, monkeypatch):
    agent = load(trained("fallback_e2e"))
    assert {key.split(".")[0] for key in agent.model.trained_weights()} == {"adapter"}
    bot = as_model(agent)
    assert bot.reply("Who?", knowledge="Ada sails.").text != bot.reply("Who?", knowledge="No.").text
    for text, verdict in (("I don't know about that.", False), ("Ada does.", True)):
        monkeypatch.setattr(agent.vocabulary, "decode", lambda _, text=text: text)
        assert bot.reply("Who?", knowledge="Ada sails.").answerable is verdict


@torch.no_grad()
def test_the_pipeline_obeys_its_classifier(trained, load):
    agent = load(trained("fallback_pipeline"))
    bot, replies = as_model(agent), []
    agent.model.controls.mul_(10)  # so that a tiny backbone feels them
    for bias in (-50.0, 50.0):
        agent.model.classifier.heads.bias[1] = bias
        replies.append(bot.reply("Who sails?", knowledge="Ada sails."))
        assert bot.verdict("Who sails?", "Ada sails.").answerable is (bias > 0)
    assert [reply.answerable for reply in replies] == [False, True]
    assert replies[0].text != replies[1].text


def test_the_pipeline_s_classifier_has_a_rate_of_its_own(trained):
    still, moved = (
        Checkpoint.load(trained("fallback_pipeline", classifier_rate_share=share)).weights
        for share in (0, 1)
    )
    changed = {name for name in still if not torch.equal(still[name], moved[name])}
    assert changed
    assert all(name.startswith("classifier.") for name in changed)
    assert not still["classifier.adapter.updates.0.up"].any()


def test_the_pipeline_s_classifier_reads_the_end_of_a_long_chat(trained, load):
    model = load(trained("fallback_pipeline")).model
    passage = tuple(model.vocabulary.encode("Ada sails. " * 300))
    chats = (["I see."] * 300 + [last] for last in ("Who sails?", "No."))
    turns = [Turn(model.vocabulary.transcript(chat), [], knowledge=passage) for chat in chats]
    first, second = (model.answerable([turn]) for turn in turns)
    assert first != second


@pytest.mark.parametrize("agent", ["cocon", "fudge"])
def test_an_update_does_not_depend_on_the_tokens_in_a_pass(train, persona_task, agent):
    flags = (persona_task if agent == "fudge" else {"cocon_cycle_start": 1}) | {
        "model": f"cdg_parlai:{agent}",
        "task_prompt_length": None,
    }
    flags |= {"optimizer": "sgd", "learningrate": 5, "max_train_steps": 3}
    whole, parts = (Checkpoint.load(train(tokens_per_pass=n, **flags)) for n in (9999, 1))
    torch.testing.assert_close(parts.weights, whole.weights)
