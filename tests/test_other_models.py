"""What we assume of other people's tokenizers and models."""

import json
import pickle
import shutil
from pathlib import Path

import pytest
import torch
import transformers
from parlai.core.agents import create_agent
from parlai.scripts.eval_model import EvalModel
from parlai.scripts.interactive import Interactive

from cdg_parlai import CdgError, cli
from cdg_parlai.evaluation.persona import Entailment, Similarity
from cdg_parlai.evaluation.replies import Question, Reply
from tests import readers
from tests.agents import read
from tests.release import backbones as stored_backbones

PERSONA = Question(("Hi.",), (("persona", ("i have two dogs.",)),))


def untrained(backbone, **flags):
    settings = {"model": "cdg_parlai:dcg", "backbone": str(backbone), "dtype": "fp32"}
    return create_agent(settings | flags)


def test_a_digit_keeps_the_space_before_it():
    agent = untrained("HuggingFaceTB/SmolLM2-135M")
    turn, decode = read(agent, text="3 pots?", eval_labels=["5 dollars"]), agent.vocabulary.decode
    whole = "A: 3 pots?\nB: 5 dollars\n"
    tokenizer = transformers.AutoTokenizer.from_pretrained("HuggingFaceTB/SmolLM2-135M")
    assert [*turn.history, *agent.vocabulary.cue, *turn.reply] == tokenizer.encode(whole)
    assert decode(agent.model.conditioner.tokens({"stars": "1", "size": "5"})) == " 1 5"


@pytest.fixture(scope="module")
def like_qwen(tmp_path_factory):
    stored_backbones.write(root := tmp_path_factory.mktemp("stored"))
    return root / "llama"


def test_a_turn_ends_with_the_tokenizer_s_own_piece(like_qwen):
    turn = read(untrained(like_qwen), text="Is it?", eval_labels=["Yes."])
    pieces = transformers.AutoTokenizer.from_pretrained(like_qwen).convert_ids_to_tokens
    assert pieces([turn.history[-1], turn.reply[-1]]) == ["?Ċ", ".Ċ"]


@pytest.mark.parametrize("flags", [{}, {"inference": "beam", "beam_size": 2}])
@pytest.mark.parametrize(("least", "expected"), [(1, "ok."), (4, "okxy.")])
def test_a_reply_may_end_with_that_piece(like_qwen, flags, least, expected):
    agent = untrained(like_qwen, beam_min_length=least + 1, **flags)
    number = transformers.AutoTokenizer.from_pretrained(like_qwen).convert_tokens_to_ids
    wishes = iter([["o"], ["k"], [".Ċ", "x"], [".Ċ", "y"], [".Ċ"], *[["z"]] * 99])

    def scripted(rows, head, _):
        logits = torch.zeros(len(rows), len(head))
        for rank, piece in enumerate(next(wishes)):
            logits[:, number(piece)] = 90 - 30 * rank
        return logits

    agent.model.backbone.head_product = scripted
    assert agent.respond("Hi") == expected


def test_a_backbone_whose_cached_step_is_wrong_is_refused(backbones, tmp_path):
    folder = shutil.copytree(backbones["neox"], tmp_path / "mamba")
    config = transformers.MambaConfig(vocab_size=520, hidden_size=16, num_hidden_layers=1)
    transformers.MambaForCausalLM(config).save_pretrained(folder)
    with pytest.raises(CdgError, match="gives other results a token at a time than in one pass"):
        untrained(folder)


def test_so_is_one_that_forgets_its_cache_without_a_word(backbones, monkeypatch):
    forward = transformers.GPTNeoXModel.forward

    def forgetful(model, *args, **kwargs):
        return forward(model, *args, **kwargs | {"past_key_values": None, "attention_mask": None})

    monkeypatch.setattr(transformers.GPTNeoXModel, "forward", forgetful)
    with pytest.raises(CdgError, match="a token at a time"):
        untrained(backbones["neox"])


def test_deberta_judges_entailment_as_transformers_runs_it(reader, tmp_path):
    folder = shutil.copytree(reader["nli"], tmp_path / "deberta")
    shape = readers.MODELS["nli"][1].to_diff_dict() | {"type_vocab_size": 0}
    del shape["model_type"]
    torch.manual_seed(1)
    config = transformers.DebertaV2Config(**shape, pooler_hidden_size=32)
    model = transformers.DebertaV2ForSequenceClassification(config).eval()
    model.save_pretrained(folder)
    tokenizer = transformers.AutoTokenizer.from_pretrained(reader["nli"])
    texts = ["I have dogs.", "No pets here!", "Why?", "That is so sad to hear.", "Go", "Thanks."]
    pairs = (torch.tensor([tokenizer.encode(text, "i have two dogs.")]) for text in texts)
    expected = [model(pair).logits.argmax().item() - 1 for pair in pairs]
    measure = Entailment({"nli_model": str(folder), "nli_relevance": -1})
    scores = measure([Reply(PERSONA, text) for text in texts])
    assert [each["persona_nli"].value for each in scores] == expected
    assert len(set(expected)) > 1


@pytest.mark.parametrize(
    ("config", "pool"),
    [
        ({"pooling_mode_cls_token": True, "pooling_mode_mean_tokens": False}, lambda h: h[0]),
        ({"pooling_mode_max_tokens": True}, lambda h: h.amax(dim=0)),
        ({"pooling_mode": "lasttoken"}, lambda h: h[-1]),
        ({"pooling_mode_mean_tokens": True}, lambda h: h.mean(dim=0)),
    ],
)
def test_similarity_pools_as_its_model_says(reader, tmp_path, config, pool):
    folder = shutil.copytree(reader["encoder"], tmp_path / "encoder")
    (folder / "1_Pooling").mkdir()
    (folder / "1_Pooling" / "config.json").write_text(json.dumps(config))
    model = transformers.AutoModel.from_pretrained(folder)
    encode = transformers.AutoTokenizer.from_pretrained(folder).encode
    texts = ("I walk my dog.", "i have two dogs.")
    vectors = [pool(model(torch.tensor([encode(text)]))[0][0]) for text in texts]
    (scores,) = Similarity({"similarity_model": str(folder)})([Reply(PERSONA, texts[0])])
    expected = torch.cosine_similarity(*vectors, dim=0).item()
    assert scores["persona_sim"].value == pytest.approx(expected, abs=1e-5)


def test_a_sentence_encoder_with_a_step_that_we_lack_is_refused(reader, tmp_path):
    folder = shutil.copytree(reader["encoder"], tmp_path / "encoder")
    dense = {"type": "sentence_transformers.models.Dense", "path": "2_Dense"}
    (folder / "modules.json").write_text(json.dumps([dense]))
    with pytest.raises(CdgError, match="makes its vectors by mean and Dense"):
        Similarity({"similarity_model": str(folder)})([Reply(PERSONA, "Hi.")])


class Trap:
    def __init__(self, mark):
        self.mark = mark

    def __reduce__(self):
        return Path.touch, (self.mark,)


@pytest.fixture
def trapped(model_file, tmp_path):
    """One of our models, beside a .opt that leaves a mark when it is unpickled."""
    model = shutil.copytree(Path(model_file).parent, tmp_path / "gift") / "model"
    Path(f"{model}.opt").write_bytes(pickle.dumps(Trap(tmp_path / "sprung")))
    yield str(model)
    assert not (tmp_path / "sprung").exists()


@pytest.mark.parametrize("is_ours", [True, False])
@pytest.mark.parametrize("command", ["serve -mf", "calibrate -mf", "report --out {out} --models"])
def test_our_commands_never_unpickle_a_model_s_opt(trapped, command, is_ours, monkeypatch):
    if not is_ours:
        Path(trapped).write_text("other weights")
    words = command.format(out=Path(trapped).parent).split()
    monkeypatch.setattr("sys.argv", ["cdg-parlai", *words, trapped])
    with pytest.raises(CdgError, match=r"model\.opt should be a JSON object"):
        cli.main()


def test_nor_do_parlai_s_beside_one_of_our_models(trapped, model_file, train):
    for run in (
        lambda: Interactive.main(model_file=trapped),
        lambda: EvalModel.main(model_file=trapped),
        lambda: train(init_model=trapped),
    ):
        with pytest.raises(CdgError, match=r"model\.opt should be a JSON object"):
            run()
    judged = {"task": "cdg_parlai:sample", "metrics": "judge", "num_examples": 1}
    with pytest.raises(CdgError, match="should be a cdg_parlai model"):
        EvalModel.main(model_file=model_file, judge_model=trapped, **judged)


def test_a_server_hands_no_file_to_an_agent_that_would_unpickle_it(trapped, monkeypatch):
    torch.save(Trap(Path(trapped).parents[1] / "sprung"), trapped)
    Path(f"{trapped}.opt").write_text('{"model": "test_agents/unigram"}')
    monkeypatch.setattr("sys.argv", ["cdg-parlai", "serve", "--port", "0", "-mf", trapped])
    with pytest.raises(CdgError, match="should be a cdg_parlai model"):
        cli.main()
