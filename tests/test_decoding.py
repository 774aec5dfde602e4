from collections import Counter
from dataclasses import replace
from random import Random

import pytest
import torch
import transformers
from torch.overrides import TorchFunctionMode

from benchmarks import plain_reference
from cdg_parlai.core.attributes import Schema
from cdg_parlai.engine.backbones.causal import load_tokenizer
from cdg_parlai.engine.decoding.constraints import Blocklist, Constraints
from cdg_parlai.engine.decoding.loop import TOKENS_PER_LOOK, generate
from cdg_parlai.engine.decoding.selection import BeamSearch, Sampling
from cdg_parlai.engine.text.vocabulary import Vocabulary
from cdg_parlai.methods.guidance import CONTRASTS, Guidance
from tests import tiny

FAMILIES = ["gpt2", "llama", "neox"]
SCHEMA = Schema(
    {"emotion": ["anger", "happiness", "sadness"], "act": ["inform", "question"], "persona": None}
)
UNGUIDED = Guidance(0)


@pytest.fixture(autouse=True)
def no_gradients():
    with torch.no_grad():
        yield


def start(dcg, turns, guidance=UNGUIDED, plausibility=0.0):
    return dcg.start(turns, 20, replace(guidance, plausibility=plausibility), SCHEMA)


def constrain(vocabulary, *settings, phrases=(), **more):
    return Constraints(Blocklist(vocabulary, phrases, torch.device("cpu")), *settings, **more)


def favour_ending(dcg, plain, bonus):
    """A random model would hardly ever end a reply."""
    bias = torch.zeros(dcg.backbone.vocabulary_size)
    bias[dcg.vocabulary.end] = bonus
    dcg.backbone.head_bias = bias
    plain.get_output_embeddings().register_forward_hook(lambda _, __, logits: logits + bias)


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("beams", [1, 3])
@pytest.mark.parametrize("ngram", [0, 2])
def test_search_agrees_with_transformers(backbones, family, beams, ngram):
    dcg, plain = tiny.build(backbones[family])
    favour_ending(dcg, plain, 2.5)
    vocabulary, turns = dcg.vocabulary, tiny.turns(dcg.vocabulary)
    constraints = constrain(vocabulary, no_repeat_ngram=ngram)
    ours = generate(start(dcg, turns), BeamSearch(beams), constraints, max_length=20)

    def forbid(replies, scores):
        scores[:, [*vocabulary.unspeakable, *range(len(vocabulary), scores.shape[1])]] = -torch.inf
        if replies.shape[1] == skipped:
            scores[:, vocabulary.blank] = -torch.inf
        return scores

    skipped = int(transformers.__version__.startswith("4."))  # which adds a start token
    for turn, replies in zip(turns, ours, strict=True):
        context, _ = plain_reference.context(plain, dcg, turn, turn.attributes)
        theirs = plain.generate(
            inputs_embeds=context[None],
            attention_mask=torch.ones(1, len(context), dtype=torch.long),
            max_new_tokens=20,
            eos_token_id=vocabulary.end,
            pad_token_id=vocabulary.end,
            no_repeat_ngram_size=ngram,
            logits_processor=[forbid],
            num_beams=beams,
            **({"length_penalty": 0.0, "early_stopping": True} if beams > 1 else {}),
        )[0, skipped:]
        assert list(replies[0].tokens) == [t for t in theirs.tolist() if t != vocabulary.end]


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("beams", [1, 2])
@pytest.mark.parametrize("contrast", ["other-values", "posterior"])
def test_a_reply_does_not_depend_on_its_batch_neighbours(backbones, family, beams, contrast):
    dcg, plain = tiny.build(backbones[family])
    favour_ending(dcg, plain, 2.0 if family == "neox" else 3.5)

    def replies(turns):
        stepper = start(dcg, turns, Guidance(1.5, contrast), plausibility=0.1)
        found = generate(stepper, BeamSearch(beams), constrain(dcg.vocabulary), max_length=20)
        return [each[0].tokens for each in found]

    turns = tiny.turns(dcg.vocabulary)
    together = replies(turns)
    assert len(set(map(len, together))) > 1, "some prompts should leave the batch early"
    assert together == [replies([turn])[0] for turn in turns]


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("prefix", [False, True])
@pytest.mark.parametrize("contrast", CONTRASTS)
def test_guidance_is_its_formula_on_the_plain_model(backbones, family, prefix, contrast):
    dcg, plain = tiny.build(backbones[family], prefix)
    turn, reply = tiny.turns(dcg.vocabulary)[0], list(range(100, 170))
    stepper = start(dcg, [turn], Guidance(2.0, contrast, scales={"act": 0.25}))
    for token in reply:  # far enough for the cache to grow
        stepper.advance(torch.tensor([0]), torch.tensor([[0]]), torch.tensor([[token]]))

    def under(**attributes):
        """The log-likelihood of the reply and each next token."""
        context, _ = plain_reference.context(plain, dcg, turn, attributes)
        row = torch.cat([context, dcg.backbone.embed(reply)])
        log_probs = plain(inputs_embeds=row[None]).logits[0, len(context) - 1 :].log_softmax(1)
        return log_probs[range(len(reply)), reply].sum() + log_probs[-1]

    def push(*rivals):
        if contrast == "posterior":
            return 5 * torch.stack([gold, *rivals]).log_softmax(0)[0]
        return gold - sum(rivals) / len(rivals)

    gold = under(emotion="happiness", act="question")
    if contrast == "left-out":
        emotion, act = push(under(act="question")), push(under(emotion="happiness"))
    else:
        emotion = push(*(under(emotion=other, act="question") for other in ("anger", "sadness")))
        act = push(under(emotion="happiness", act="inform"))
    expected = (gold + 2.0 * emotion + 0.5 * act).log_softmax(0)
    torch.testing.assert_close(stepper.logits[0, 0].log_softmax(0), expected, atol=5e-3, rtol=0)


def test_guidance_chooses_only_plausible_tokens(backbones):
    dcg, _ = tiny.build(backbones["gpt2"])
    turns, strong = tiny.turns(dcg.vocabulary)[:1], Guidance(50)
    gold = start(dcg, turns).logits[0, 0].softmax(0)
    assert gold[start(dcg, turns, strong).logits.argmax()] < 0.5 * gold.max()
    assert gold[start(dcg, turns, strong, plausibility=0.5).logits.argmax()] >= 0.5 * gold.max()


@pytest.mark.parametrize(
    ("limit", "expected"),
    [
        ({}, [0.15, 0.5, 0.05, 0.3]),
        ({"top_k": 2}, [0, 0.625, 0, 0.375]),
        ({"top_p": 0.9}, [0.15 / 0.95, 0.5 / 0.95, 0, 0.3 / 0.95]),
        ({"top_p": 0.01}, [0, 1, 0, 0]),
    ],
)
def test_sampling_draws_from_the_truncated_distribution(limit, expected):
    draws = 5000
    log_probs = torch.tensor([0.15, 0.5, 0.05, 0.3]).log().expand(draws, 1, 4)
    rule = Sampling(torch.Generator().manual_seed(0), **limit)
    counts = Counter(rule.select(log_probs, torch.zeros(draws, 1)).tokens[:, 0].tolist())
    assert set(counts) == {token for token, share in enumerate(expected) if share}
    assert [counts[token] / draws for token in range(4)] == pytest.approx(expected, abs=0.025)


def test_tokens_that_are_equally_likely_are_drawn_equally_often():
    expected, draws = [0.2, 0.0, 0.4, 0.2, 0.2], 5000
    log_probs = torch.tensor(expected).log().expand(draws, 1, 5)
    rule = Sampling(torch.Generator().manual_seed(0))
    counts = Counter(rule.select(log_probs, torch.zeros(draws, 1)).tokens[:, 0].tolist())
    assert [counts[token] / draws for token in range(5)] == pytest.approx(expected, abs=0.025)
    assert not counts[1]


def test_several_samples_come_ranked_by_their_true_likelihood(backbones):
    dcg, plain = tiny.build(backbones["llama"])
    favour_ending(dcg, plain, 5.0)
    turn = tiny.turns(dcg.vocabulary)[0]
    rule = Sampling(torch.Generator().manual_seed(0), width=4, top_k=20)
    (replies,) = generate(start(dcg, [turn]), rule, constrain(dcg.vocabulary), max_length=40)
    ended = [
        type(turn)(turn.history, [*r.tokens, dcg.vocabulary.end], turn.attributes) for r in replies
    ]
    likelihoods = [each.log_probs.sum().item() for each in next(dcg.passes(ended, 9999)).replies]
    assert len({reply.tokens for reply in replies}) == 4
    assert [reply.score for reply in replies] == pytest.approx(sorted(likelihoods)[::-1], abs=1e-3)


@pytest.mark.parametrize("min_length", [0, 1, 5])
def test_a_model_that_wants_to_say_nothing_still_says_something(backbones, min_length):
    dcg, plain = tiny.build(backbones["gpt2"])
    favour_ending(dcg, plain, 100)
    dcg.backbone.head_bias[dcg.vocabulary.encode(" ")] = 50
    stepper = start(dcg, tiny.turns(dcg.vocabulary), Guidance(1), plausibility=0.1)
    for (reply,) in generate(stepper, BeamSearch(), constrain(dcg.vocabulary, min_length), 20):
        assert dcg.vocabulary.decode(reply.tokens).strip()
        assert len(reply.tokens) == max(1, min_length)


@pytest.mark.parametrize("seed", range(20))
def test_constraints_forbid_exactly_the_tokens_that_complete_a_phrase(backbones, seed):
    vocabulary, draw = Vocabulary(load_tokenizer(backbones["gpt2"]), "speakers"), Random(seed)
    words, ngram, context_ngram = [100, 101, 102], draw.randint(0, 3), draw.randint(0, 4)
    blocked = [draw.choices(words, k=draw.randint(2, 4)) for _ in range(3)]
    contexts = [draw.choices([*words, vocabulary.end], k=draw.randint(1, 7)) for _ in range(3)]
    length = draw.randint(1, 5)
    replies = [[draw.choices(words, k=length) for _ in range(2)] for _ in range(2)]
    log_probs = torch.zeros(2, 2, len(vocabulary))
    constraints = constrain(vocabulary, 1, ngram, context_ngram, contexts, phrases=blocked)
    constraints.apply(log_probs, torch.tensor([2, 0]), torch.tensor(replies))

    def ngrams(tokens, size):
        return [tokens[at : at + size] for at in range(len(tokens) - size + 1) if size]

    for context, rows, found in zip([contexts[2], contexts[0]], replies, log_probs, strict=True):
        for reply, row in zip(rows, found, strict=True):
            phrases = blocked + ngrams(reply, ngram) + ngrams(context, context_ngram)
            banned = {t for t in words for p in phrases if [*reply, t][-len(p) :] == p}
            assert set(row.isinf().nonzero()[:, 0].tolist()) == banned | {*vocabulary.unspeakable}


class HostReads(TorchFunctionMode):
    """Counts the calls that would make the host wait for an accelerator."""

    NAMES = ("tolist", "item", "__bool__", "__int__", "__index__", "nonzero", "tensor", "cpu")
    count = 0

    def __torch_function__(self, function, types, args=(), kwargs=None):
        self.count += function.__name__ in self.NAMES
        return function(*args, **kwargs or {})


@pytest.mark.parametrize("beams", [1, 3])
def test_looking_in_seldom_spares_the_host_and_changes_no_reply(backbones, monkeypatch, beams):
    dcg, plain = tiny.build(backbones["llama"])
    favour_ending(dcg, plain, 3.5)
    turns, reads = tiny.turns(dcg.vocabulary), []
    constraints = constrain(dcg.vocabulary, 1, 2, 2, [turn.history for turn in turns])

    def replies():
        stepper = start(dcg, turns, Guidance(1.5, "posterior"), plausibility=0.1)
        advance = stepper.advance
        stepper.advance = lambda *args: (advance(*args), reads.append(host.count))
        with HostReads() as host:
            found = generate(stepper, BeamSearch(beams), constraints, max_length=20)
        return [[reply.tokens for reply in each] for each in found]

    expected = replies()
    assert reads[0] > 0
    assert len({len(each[0]) for each in expected}) > 1
    reads.clear()
    monkeypatch.setitem(TOKENS_PER_LOOK, "cpu", 8)
    assert replies() == expected
    assert reads[:7] == [0] * 7
