"""The int8 engine against the plain forward pass."""

import json
import random
import shutil
import weakref
from dataclasses import replace
from pathlib import Path
from statistics import median

import pytest
import torch
import transformers

from cdg_parlai import CdgError
from cdg_parlai.core.exchange import Request
from cdg_parlai.core.model_files import shipped
from cdg_parlai.engine import int8
from cdg_parlai.engine.backbones.causal import load_backbone, load_tokenizer
from cdg_parlai.engine.backbones.deberta import Deberta
from cdg_parlai.engine.backbones.pretrained import load_text_classifier
from cdg_parlai.engine.checkpoint import Checkpoint
from cdg_parlai.engine.encoders import CrossEncoder
from cdg_parlai.engine.layout import Layout, Segment
from cdg_parlai.engine.text.vocabulary import Vocabulary
from cdg_parlai.replying.load import load_replier
from cdg_parlai.tasks import sample
from tests import tiny
from tests.agents import HELP

pytest.importorskip("onnxruntime")
from cdg_parlai.engine.int8 import backbone as engine
from cdg_parlai.engine.int8 import product
from cdg_parlai.engine.int8.graph import Graph

FALLBACK = "zoo:cdg_parlai/fallback/model"
CLOSE = {"atol": 2e-4, "rtol": 2e-4}


@pytest.fixture
def no_gradients():
    torch.manual_seed(0)
    with torch.no_grad():
        yield


@pytest.fixture
def exact_products(monkeypatch, no_gradients):
    """Without rounding, any other fault in a graph shows."""

    def exact(graph, rows, weight, bias, *_):
        rows = graph.op("MatMul", rows, weight.T)
        return rows if bias is None else graph.op("Add", rows, bias)

    monkeypatch.setattr(product, "multiply", exact)


@pytest.fixture(params=["gpt2", "llama", "llama3", "qwen2", "qwen3"])
def unrounded(request, backbones, monkeypatch, exact_products):
    """A plain backbone, and its graph."""
    monkeypatch.setattr(engine, "_BLOCK", 16)
    plain = load_backbone(backbones[request.param], torch.float32)[0]
    return plain, engine.Int8Transformer(plain)


def trees(backbone, draw):
    def tokens(most):
        return backbone.embed(draw.choices([1, 2], k=draw.randint(0, most)))

    root = Segment(backbone.embed([3] * draw.randint(1, 20)))
    histories = [root.then(tokens(30)) for _ in range(draw.randint(1, 4))]
    return [[history.then(tokens(3)) for _ in range(3)] for history in histories]


def test_the_graph_reads_a_tree_as_the_plain_pass_does(unrounded):
    draw = random.Random(0)
    for _ in range(5):
        layout = Layout(leaf for rows in trees(unrounded[0], draw) for leaf in rows)
        plain, fast = (own.logits(own.read(layout, range(layout.size))) for own in unrounded)
        torch.testing.assert_close(fast, plain, **CLOSE)


def test_it_steps_as_the_plain_pass_does_while_beams_move_and_prompts_leave(unrounded):
    draw = random.Random(0)
    for _ in range(3):
        prompts = trees(unrounded[0], draw)
        plain, fast = (own.start(prompts) for own in unrounded)
        for step in range(20):
            torch.testing.assert_close(fast.logits, plain.logits, **CLOSE)
            count, rows, _ = plain.logits.shape
            kept = torch.arange(count).flip(0)[1:] if step % 7 == 6 and count > 1 else None
            kept = torch.arange(count) if kept is None else kept
            shape = len(kept), draw.randint(1, 4)
            move = kept, torch.randint(rows, shape), torch.randint(500, shape)
            plain.advance(*move)
            fast.advance(*move)


@pytest.mark.parametrize("width", [128, 48, 7])
def test_a_product_survives_a_huge_channel_and_an_empty_row(width, no_gradients):
    sizes = torch.ones(width).index_fill(0, torch.tensor([3]), 300.0)
    weight, bias, graph = torch.randn(64, width) / sizes, torch.randn(64), Graph()
    session = graph.session([product.multiply(graph, graph.input("x"), weight, bias, sizes)])
    inputs = torch.cat([torch.randn(5, width) * sizes, torch.zeros(1, width)])
    found = torch.from_numpy(session.run(None, {"x": inputs.numpy()})[0])
    expected = torch.nn.functional.linear(inputs, weight, bias)
    assert (found - expected).norm() < 0.03 * expected.norm()
    assert torch.equal(found[-1], bias)


@pytest.mark.parametrize("name", ["distilbert/distilgpt2", "HuggingFaceTB/SmolLM2-135M"])
def test_int8_hardly_moves_a_real_backbones_predictions(name, no_gradients):
    vocabulary = Vocabulary(load_tokenizer(name), "speakers")
    backbone, _ = load_backbone(name, torch.float32)
    turns = [each.response for each in sample.load()["valid"][:8]]
    layout = Layout([Segment(backbone.embed(vocabulary.transcript(turns)))])
    plain, fast = (
        own.logits(own.read(layout, range(layout.size))).log_softmax(dim=1)
        for own in (backbone, engine.Int8Transformer(backbone))
    )
    assert 0 < (plain.exp() * (plain - fast)).sum(dim=1).mean() < 0.012  # in nats


@pytest.mark.parametrize("guidance", [0.0, 2.0])
def test_a_reply_does_not_depend_on_its_batch_or_on_earlier_turns(train, backbones, guidance):
    replier = load_replier(train(backbone=backbones["llama"]), no_cuda=True, guidance=guidance)
    requests = [Request.of(each.history, tiny.GLAD) for each in sample.load()["valid"][::9]]
    together = [each.text for each in replier.reply(requests)]
    assert len(set(together)) > 2
    assert [replier.reply([each])[0].text for each in requests[::-1]][::-1] == together


def test_it_is_the_default_only_for_steered_models_in_no_named_precision(
    model_file, fallback_file, train
):
    def is_int8(file, **flags):
        return load_replier(file, no_cuda=True, **flags).model.backbone.IS_INT8

    assert is_int8(model_file)
    assert not is_int8(model_file, dtype="fp32")
    assert not is_int8(model_file, quantize="none")
    assert not is_int8(fallback_file)
    assert not is_int8(train(model="cdg_parlai:pplm", task_prompt_length=None))


def test_a_model_in_int8_gives_its_threads_back_and_saves_what_was_trained(load, tmp_path):
    agent = load(dtype="auto", no_cuda=True)
    torch.set_num_threads(2)
    try:
        agent.batch_respond([{"text": "Hi."}])
        assert torch.get_num_threads() == 2
    finally:
        torch.set_num_threads(1)
    agent.save(str(tmp_path / "copy"))
    stored, copy = map(Checkpoint.load, (agent.opt["model_file"], tmp_path / "copy"))
    torch.testing.assert_close(copy.weights, stored.weights, atol=0, rtol=0)


@torch.no_grad()
def test_it_is_built_as_well_from_bf16_as_a_cpu_that_has_it_would_load(backbones):
    plain, half = (load_backbone(backbones["gpt2"], x)[0] for x in (torch.float32, torch.bfloat16))
    prompts = [[Segment(plain.embed(range(5, 40)))]]
    found, expected = (own.start(prompts).logits for own in (engine.Int8Transformer(half), plain))
    assert (found - expected).norm() < 0.1 * expected.norm()


def test_the_plain_matrices_are_let_go(model_file, monkeypatch):
    matrices, build = [], engine.Int8Transformer.__init__

    def noting(self, model):
        matrices.extend(map(weakref.ref, (model.head, model.mlps[0].widen.weight)))
        build(self, model)

    monkeypatch.setattr(engine.Int8Transformer, "__init__", noting)
    replier = load_replier(model_file, no_cuda=True)
    assert replier.model.backbone.IS_INT8
    assert [matrix() for matrix in matrices] == [None, None]


def test_without_the_runtime_torch_replies(model_file, monkeypatch):
    monkeypatch.setattr(int8, "IS_INSTALLED", False)
    replier = load_replier(model_file, no_cuda=True)
    assert replier.reply([replace(Request.of("Hi."), attributes=tiny.GLAD)])[0].text
    with pytest.raises(CdgError, match="pip install onnx onnxruntime"):
        load_replier(model_file, no_cuda=True, quantize="int8")


def test_the_encoders_graphs_equal_their_plain_passes(reader, exact_products, tmp_path):
    deberta = Deberta(load_text_classifier(reader["deberta"], torch.float32)[0].base_model)
    texts = [torch.randint(5, 500, (size,)).tolist() for size in (1, 7, 40, 512)]
    expected = list(deberta(texts))
    deberta.quantize(texts[1])
    torch.testing.assert_close(deberta(texts), expected, **CLOSE)

    shape = transformers.AutoConfig.from_pretrained(reader["nli"]).to_diff_dict()
    config = transformers.BertConfig(**shape | {"model_type": "bert", "type_vocab_size": 2})
    folder = shutil.copytree(reader["nli"], tmp_path / "bert")
    transformers.BertForSequenceClassification(config).save_pretrained(folder)
    plain, fast = (CrossEncoder("", str(folder), torch.device("cpu"), x) for x in (False, True))
    assert fast._int8
    pairs = [("Who sails?", "Ada sails home on Monday."), ("Why?", "No. " * 300)]
    torch.testing.assert_close(fast(pairs), plain(pairs), **CLOSE)


def test_the_shipped_bot_is_about_as_sure_in_int8_of_the_same_answers():
    rows = Path(HELP).with_name("questions_valid.jsonl").read_bytes().splitlines()[::4]
    requests = [Request.of(json.loads(row)["history"]) for row in rows]
    plain, fast = (
        load_replier(shipped(FALLBACK), knowledge_file=HELP, no_cuda=True, quantize=quantize).reply(
            requests
        )
        for quantize in ("none", "auto")
    )
    pairs = list(zip(plain, fast, strict=True))
    assert sum(a.answerable for a in plain) >= 3
    assert sum(a.text != b.text for a, b in pairs if a.answerable or b.answerable) <= 1
    assert 0 < median(abs(a.answerable_prob - b.answerable_prob) for a, b in pairs) < 0.02


def test_an_int8_agent_judges_as_the_plain_one_does(load, fallback_file):
    def verdict(**flags):
        agent = load(fallback_file, no_cuda=True, **flags)
        agent.observe({"text": "Who sails?", "knowledge": "Ada sails.", "episode_done": True})
        return agent.act()["answerable_prob"]

    assert 0 < abs(verdict(quantize="int8") - verdict()) < 0.05


def test_int8_is_refused_by_name_where_it_cannot_work(train, load, backbones):
    with pytest.raises(CdgError, match="--quantize int8 is for a trained model"):
        train(quantize="int8")
    wrapped = train(backbone=backbones["neox"])
    assert not load_replier(wrapped).model.backbone.IS_INT8
    with pytest.raises(CdgError, match="--quantize int8 needs a backbone of the GPT-2, Llama"):
        load(wrapped, quantize="int8", no_cuda=True)
