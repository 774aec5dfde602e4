"""Tiny random backbones, and shortcuts to ParlAI's scripts."""

import os
import shutil
from pathlib import Path

import nltk
import pytest
import torch
import transformers
from parlai.core.agents import create_agent_from_model_file
from parlai.scripts.train_model import TrainModel
from playwright.sync_api import expect, sync_playwright
from tokenizers import ByteLevelBPETokenizer

from cdg_parlai.tasks import sample
from tests import chats, films, personas, readers
from tests.agents import HELP

# Read at once: ParlAI overwrites the variable whenever it is given --datapath.
DATAPATH = Path(os.environ.get("PARLAI_DATAPATH", "data"))
END = "<|endoftext|>"
SHAPE = {
    "vocab_size": 520,  # padded past the tokenizer's 512, as real heads often are
    "hidden_size": 32,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "max_position_embeddings": 256,
    "initializer_range": 0.2,  # large enough for the context to matter
    "bos_token_id": 0,
    "eos_token_id": 0,
}
CONFIGS = {
    "gpt2": transformers.GPT2Config(**SHAPE),
    "llama": transformers.LlamaConfig(**SHAPE, intermediate_size=48, num_key_value_heads=2),
    "neox": transformers.GPTNeoXConfig(**SHAPE, intermediate_size=48),
}
if hasattr(transformers, "Qwen3Config"):  # ParlAI's own pins are older
    GROUPED = SHAPE | {"intermediate_size": 48, "num_key_value_heads": 2}
    # Of its four waves, one is kept, one blended and two slowed.
    SLOWED = {"rope_type": "llama3", "factor": 8.0, "original_max_position_embeddings": 128}
    SLOWED |= {"rope_theta": 10_000.0, "low_freq_factor": 1.0, "high_freq_factor": 4.0}
    CONFIGS |= {
        "llama3": transformers.LlamaConfig(**GROUPED, rope_parameters=SLOWED),
        "qwen2": transformers.Qwen2Config(**GROUPED, tie_word_embeddings=True),
        "qwen3": transformers.Qwen3Config(**GROUPED, head_dim=16),
    }
SLOW_FILES = (
    "test_release_programs.py",
    "test_crowd.py",
    "test_command_line.py",
    "test_workers.py",
    "test_tutorial.py",
)


def pytest_configure():
    torch.set_num_threads(1)  # faster at this size
    os.environ["OMP_NUM_THREADS"] = "1"  # for commands, whose threads would wait on a busy core


def pytest_collection_modifyitems(items):
    """The slow files start first, so that no worker is left to finish one alone."""
    items.sort(key=lambda item: item.path.name not in SLOW_FILES)


@pytest.fixture(scope="session", autouse=True)
def index_folder(tmp_path_factory):
    os.environ["CDG_INDEX_FOLDER"] = str(tmp_path_factory.mktemp("index"))


@pytest.fixture(scope="session")
def backbones(tmp_path_factory):
    """Folders of the families that our own forward pass runs, and of neox, which is wrapped."""
    root = tmp_path_factory.mktemp("backbones")
    bpe = ByteLevelBPETokenizer()
    texts = [example.response for example in sample.load()["train"]]
    bpe.train_from_iterator(texts, vocab_size=512, special_tokens=[END], show_progress=False)
    bpe.save(str(root / "bpe.json"))
    tokenizer = transformers.PreTrainedTokenizerFast(
        tokenizer_file=str(root / "bpe.json"), bos_token=END, eos_token=END
    )
    for name, config in CONFIGS.items():
        torch.manual_seed(0)
        model = transformers.AutoModelForCausalLM.from_config(config)
        for weight in model.parameters():
            if weight.dim() == 1:  # norms and biases start as constants, which would hide mix-ups
                weight.data += 0.1 * torch.randn_like(weight)
        model.save_pretrained(root / name)
        tokenizer.save_pretrained(root / name)
    return {name: str(root / name) for name in CONFIGS}


@pytest.fixture(scope="session")
def instruct(backbones, tmp_path_factory):
    """Writes a tiny backbone with a chat template."""

    def write(*args, **kwargs):
        folder = tmp_path_factory.mktemp("chat") / "backbone"
        return chats.write(backbones["llama"], folder, *args, **kwargs)

    return write


@pytest.fixture(scope="session")
def train(backbones, tmp_path_factory):
    """Runs `train_model` for a few steps. Returns the model's file."""

    def run(**flags):
        defaults = {
            "task": "cdg_parlai:sample",
            "model": "cdg_parlai:dcg",
            "backbone": backbones["gpt2"],
            "model_file": str(tmp_path_factory.mktemp("run") / "model"),
            "dtype": "fp32",
            "batchsize": 4,
            "max_train_steps": 4,
            "warmup_updates": 1,
            "task_prompt_length": 6,
            "label_truncate": 12,
            "validation_max_exs": 4,
            "skip_generation": True,
        }
        settings = {key: value for key, value in (defaults | flags).items() if value is not None}
        TrainModel.main(**settings)
        return settings.get("model_file")

    return run


@pytest.fixture(scope="session")
def model_file(train):
    return train(max_train_steps=20)


@pytest.fixture(scope="session")
def load(model_file):
    def create(path=model_file, **flags):
        return create_agent_from_model_file(str(path), {"dtype": "fp32"} | flags)

    return create


@pytest.fixture(scope="session")
def datapath():
    if not all((DATAPATH / corpus).is_dir() for corpus in ("dailydialog", "ConvAI2", "cmu_dog")):
        pytest.skip("set PARLAI_DATAPATH to a folder that holds DailyDialog, ConvAI2 and CMU DoG")
    return str(DATAPATH)


@pytest.fixture
def any_precision(monkeypatch):
    """Lets agents run in half precision where the CPU only emulates it."""
    monkeypatch.setattr("cdg_parlai.engine.hardware.is_native", lambda *_: True)


@pytest.fixture
def warnings(monkeypatch):
    """What ParlAI's logger is asked to warn of."""
    messages = []
    monkeypatch.setattr("parlai.utils.logging.warning", messages.append)
    return messages


@pytest.fixture
def logged(monkeypatch):
    """What ParlAI's logger is told, short of a warning."""
    messages = []
    monkeypatch.setattr("parlai.utils.logging.info", messages.append)
    return messages


@pytest.fixture(scope="session")
def film_task(tmp_path_factory):
    """The flags of `cmu_dog_unanswerable` on a small made-up corpus."""
    path = tmp_path_factory.mktemp("films")
    films.write(path / "cmu_dog")
    return {"task": "cdg_parlai:cmu_dog_unanswerable", "datapath": str(path)}


@pytest.fixture(scope="session")
def train_fallback(train, film_task):
    """As in the paper, with no model but its own."""
    usual = {"knowledge_truncate": 120, "text_truncate": 60, "task_prompt_length": None}
    usual |= {"embedding_model": "none", "reranking_model": "none"}

    def run(model="cdg_parlai:fallback", **flags):
        wording = {"wording": "unchecked"} if model == "cdg_parlai:fallback" else {}
        return train(model=model, **film_task | usual | wording | flags)

    return run


@pytest.fixture(scope="session")
def fallback_file(train_fallback):
    return train_fallback(max_train_steps=30, learningrate=0.01)


@pytest.fixture(scope="session")
def reader(tmp_path_factory):
    return readers.write(tmp_path_factory.mktemp("readers"))


@pytest.fixture(scope="session")
def reader_file(train, reader):
    others = dict.fromkeys(("task_prompt_length", "label_truncate", "skip_generation"))
    flags = {"task": "cdg_parlai:from_file", "cdg_documents": HELP, "learningrate": 0.01}
    flags["cdg_file"] = str(Path(HELP).with_name("questions_valid.jsonl"))
    return train(model="cdg_parlai:reader", backbone=reader["deberta"], **flags, **others)


@pytest.fixture(scope="session")
def train_judge(train, reader):
    def run(agent, **flags):
        backbone = reader["t5" if agent == "mae" else "encoder"]
        defaults = {"backbone": backbone, "task_prompt_length": None, "label_truncate": None}
        defaults["skip_generation"] = None
        return train(model=f"cdg_parlai:{agent}", **defaults | flags)

    return run


@pytest.fixture(scope="session")
def judge_file(train_judge):
    return train_judge(
        "classifier", max_train_steps=60, batchsize=16, learningrate=0.02, validation_max_exs=54
    )


@pytest.fixture(scope="session")
def mae_file(train_judge):
    return train_judge("mae")


@pytest.fixture(scope="session")
def judges(judge_file, mae_file, reader):
    """Flags that name a tiny judge of every kind."""
    public = {"similarity_model": reader["encoder"], "nli_model": reader["nli"]}
    own = {"judge_model": judge_file, "outside_judge_model": judge_file, "mae_model": mae_file}
    return own | public


@pytest.fixture(scope="session")
def persona_task(tmp_path_factory):
    """The flags of `convai2_cg` on a small made-up corpus."""
    path = tmp_path_factory.mktemp("personas")
    personas.write(path / "ConvAI2")
    return {"task": "cdg_parlai:convai2_cg", "datapath": str(path)}


@pytest.fixture(scope="session")
def wordnet():
    try:
        nltk.corpus.wordnet.ensure_loaded()
    except LookupError:
        pytest.skip("run: python -m nltk.downloader wordnet")


@pytest.fixture(scope="module")
def browser():
    if not shutil.which("chromium"):
        pytest.skip("needs chromium on the PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


@pytest.fixture(scope="module")
def visit(browser):
    """Opens an address in a fresh headless Chromium, and notes all that the page is sent."""
    expect.set_options(timeout=30_000)

    def open_page(url, width=1000):
        page = browser.new_context(viewport={"width": width, "height": 700}).new_page()
        page.fetched, page.received = [], []
        page.on("request", lambda request: page.fetched.append(request.url))
        page.on("websocket", lambda socket: socket.on("framereceived", page_hears(page)))
        page.goto(url, wait_until="networkidle")
        return page

    def page_hears(page):
        return lambda frame: page.received.append(frame)

    return open_page
