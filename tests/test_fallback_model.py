"""The shared pass, the adapter and full tuning against transformers' own model."""

import pytest
import torch

from cdg_parlai.engine.backbones.adapter import Adapter
from cdg_parlai.methods.fallback import ANS, GEN, UNANS, Fallback
from cdg_parlai.methods.generator import Turn
from cdg_parlai.methods.word_marks import FOUND, MISSING, WordMarks
from tests import tiny

FAMILIES = ["gpt2", "llama", "neox"]
FIRST, SECOND = tuple(range(300, 390)), tuple(range(400, 410))
TURNS = [
    Turn([20, 21, 300, 301, 302, 450, 451], [30, 31], knowledge=FIRST, answerable=True),
    Turn([23], [32, 33, 34], knowledge=SECOND, answerable=False),
    Turn([24, 25], [35], knowledge=FIRST, answerable=False),
]


def build(folder, share=0.3, full=False):
    dcg, plain = tiny.build(folder)
    if full:
        dcg.backbone.unfreeze()
    marks = WordMarks(dcg.backbone, dcg.vocabulary)
    model = Fallback(dcg.backbone, dcg.vocabulary, None, marks, share)
    return model, plain.requires_grad_(full)


def plain_row(model, plain, turn, control, reply):
    """The verdict's log-probabilities, and those of each next token from the reply's start."""
    embed = plain.get_input_embeddings()
    history = embed(torch.tensor(turn.history)) + model.marks(turn.history, turn.knowledge)
    before = torch.cat([embed(torch.tensor([*turn.knowledge, model.vocabulary.end])), history])
    after = embed(torch.tensor([*model.vocabulary.cue, *reply]))
    row = torch.cat([before, model.controls[[GEN, control]], after])
    hidden = plain.base_model(inputs_embeds=row[None]).last_hidden_state[0]
    logits = plain.get_output_embeddings()(hidden[-len(reply) - 1 :])
    return model.verdict_logits([turn], hidden[len(before)]).log_softmax(0), logits.log_softmax(1)


def plain_loss(model, plain):
    verdicts, words = [], []
    for turn in TURNS:
        control = ANS if turn.answerable else UNANS
        verdict, log_probs = plain_row(model, plain, turn, control, turn.reply)
        verdicts.append(-verdict[control])
        words += [-log_probs[index, token] for index, token in enumerate(turn.reply)]
    if model.control_share is None:
        return torch.stack(verdicts + words).mean()
    share = model.control_share
    return share * torch.stack(verdicts).mean() + (1 - share) * torch.stack(words).mean()


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("share", [0.3, None])
@pytest.mark.parametrize("max_tokens", [2048, 1])
def test_the_shared_passage_pass_equals_the_plain_one(backbones, family, share, max_tokens):
    model, plain = build(backbones[family], share)
    weights = list(model.trained_weights().values())
    ours, expected = (
        sum(part.loss for part in model.passes(TURNS, max_tokens)),
        plain_loss(model, plain),
    )
    torch.testing.assert_close(ours, expected)
    gradients = [torch.autograd.grad(loss, weights) for loss in (ours, expected)]
    torch.testing.assert_close(*gradients, rtol=1e-3, atol=1e-4)


@pytest.mark.parametrize("family", FAMILIES)
def test_full_tuning_has_the_plain_model_s_gradients(backbones, family):
    model, plain = build(backbones[family], full=True)
    (part,) = model.passes(TURNS, 2048)
    part.loss.backward()
    plain_loss(model, plain).backward()
    ours = [model.backbone.embedding.weight.grad, model.backbone.head.grad]
    theirs = [plain.get_input_embeddings().weight.grad, plain.get_output_embeddings().weight.grad]
    torch.testing.assert_close(ours, theirs, rtol=1e-3, atol=1e-4)
    assert all(weight.grad is not None for weight in model.parameters())


@pytest.mark.parametrize("family", FAMILIES)
@torch.no_grad()
def test_a_reply_continues_from_its_chosen_control_token(backbones, family):
    model, plain = build(backbones[family])
    probabilities, start_under = model.start(TURNS)
    expected = [plain_row(model, plain, turn, ANS, [])[0][ANS].exp().item() for turn in TURNS]
    assert probabilities == pytest.approx(expected, abs=1e-4)
    assert model.answerable(TURNS) == pytest.approx(expected, abs=1e-4)

    controls = {0: ANS, 2: UNANS}
    stepper = start_under(controls)
    for token in (50, 51):
        stepper.advance(
            torch.arange(2), torch.zeros(2, 1, dtype=torch.long), torch.full((2, 1), token)
        )
    for logits, (index, control) in zip(stepper.logits[:, 0], controls.items(), strict=True):
        _, log_probs = plain_row(model, plain, TURNS[index], control, [50, 51])
        torch.testing.assert_close(logits.log_softmax(0), log_probs[-1], atol=1e-3, rtol=0)


@pytest.mark.parametrize("family", FAMILIES)
@torch.no_grad()
def test_the_adapter_equals_its_merged_weights(backbones, family):
    model, _ = build(backbones[family])
    merged, _ = build(backbones[family])
    before = model.answerable(TURNS)
    adapter = Adapter(model.backbone, rank=2)
    assert model.answerable(TURNS) == pytest.approx(before)

    linears = [each for each in merged.backbone.modules() if isinstance(each, torch.nn.Linear)]
    for linear, update in zip(linears, adapter.updates, strict=True):
        linear.weight += (update.down @ update.up.normal_(std=0.3)).T
    assert model.answerable(TURNS) == pytest.approx(merged.answerable(TURNS), abs=1e-4)
    assert model.answerable(TURNS) != pytest.approx(before, abs=1e-3)
    adapter.merge()
    assert model.answerable(TURNS) == pytest.approx(merged.answerable(TURNS), abs=1e-4)


def test_content_words_are_marked_by_whether_the_passage_has_them(backbones):
    model, _ = build(backbones["gpt2"])
    vocabulary = model.vocabulary
    history = vocabulary.transcript(["I don't know who directed JAWS's cast"])
    kinds = model.marks.kinds(history, vocabulary.encode_turn("Jaws. Director: Spielberg."))

    def words(kind):
        return vocabulary.decode([t for t, k in zip(history, kinds, strict=True) if k == kind])

    assert words(FOUND).replace(" ", "") == "directedJAWS"
    assert words(MISSING).strip() == "cast"
