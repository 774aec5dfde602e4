"""A model as a report's system. Its replies are cached as they come."""

import inspect
import json
import re
import shlex
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import torch
from parlai.core.build_data import modelzoo_path
from parlai.core.opt import Opt
from sklearn.decomposition import PCA
from tqdm import tqdm

import cdg_parlai
from cdg_parlai.agents.judge import JudgeAgent
from cdg_parlai.agents.messages import StockReplier
from cdg_parlai.compat.models import load_agent
from cdg_parlai.core.attributes import Attributes
from cdg_parlai.core.digests import digest, file_digest, path_digest
from cdg_parlai.core.errors import CdgError
from cdg_parlai.core.exchange import Replier
from cdg_parlai.core.model_files import is_our_model
from cdg_parlai.core.saving import writing
from cdg_parlai.core.settings import Role, flag
from cdg_parlai.engine.checkpoint import Checkpoint
from cdg_parlai.engine.decoding.decoder import DecodingSettings
from cdg_parlai.evaluation.replies import Question, Reply
from cdg_parlai.methods.dcg import Dcg
from cdg_parlai.replying.speaker import Speaker
from cdg_parlai.reporting.exam import Exam
from cdg_parlai.reporting.rows import question_row

# Those of ParlAI's own agents.
_STOCK_DECODING = (*DecodingSettings.rules(), "label_truncate", "text_truncate", "seed")
_FILES = re.compile(r".*_(file|filename|model)|.*backbone")
# Every other setting counts as shaping a reply, so that a new one cannot be forgotten.
_PLACES = re.compile(r".*path|parlai_home|(model|dict)_file|starttime|override|loglevel|no_cuda")


_TIMED_TURNS = 32


def words_of(spec: str) -> list[str]:
    """A model's name, and then any flags for it."""
    try:
        return [spec] if Path(spec).exists() else shlex.split(spec) or [spec]
    except OSError:  # too long to be a path
        return shlex.split(spec)
    except ValueError as error:
        raise CdgError(f"--models has a quotation that is not closed ({error})") from error


class Source:
    """Whatever writes a system's replies."""

    spec: str
    replier: Replier
    speaker: Speaker | None = None  # if it runs on our engine
    seed: int | None
    decoding: dict[str, Any]
    identity: str  # of all that shapes its replies

    @property
    def training_data(self) -> dict[str, Any]:
        return {}

    def details(self, exam: Exam) -> dict[str, Any]:
        """How it was trained or prompted."""
        return {}

    def cost(self, questions: Sequence[Question]) -> dict[str, float]:
        """Its speed, one reply at a time and with no cache."""
        started = time.perf_counter()
        replies = [self.replier.reply([each.request()])[0] for each in questions[:_TIMED_TURNS]]
        tokens = sum(each.candidates[0].tokens for each in replies if each.candidates)
        return {"tokens_a_second": tokens / (time.perf_counter() - started)} if tokens else {}

    def replies(self, questions: Sequence[Question], folder: Path, batch_size: int) -> list[Reply]:
        path = folder / f"{self.cache_key(batch_size)}.jsonl"
        known = _read_cache(path)
        keys = [digest(question_row(question)) for question in questions]
        asked = dict(zip(keys, questions, strict=True))
        missing = [(key, question) for key, question in asked.items() if key not in known]
        with tqdm(desc=self.spec, total=len(missing), delay=3) as progress:
            for start in range(0, len(missing), batch_size):
                batch = dict(missing[start : start + batch_size])
                new = dict(zip(batch, self.answer(list(batch.values())), strict=True))
                _append_to_cache(path, new)
                known |= new
                progress.update(len(batch))
        return [Reply(q, *known[key]) for key, q in zip(keys, questions, strict=True)]

    def cache_key(self, batch_size: int) -> str:
        """Beside the model: the code that runs it, and all that its rounding depends on."""
        code = path_digest(cdg_parlai.__path__[0], "*.py")
        device = self.speaker and self.speaker.settings.device
        return digest([self.identity, code, torch.__version__, device, batch_size])

    def answer(self, questions: Sequence[Question]) -> list[list[Any]]:
        """Each text, verdict, probability and cited file, in one batch and with no cache."""
        # Seeded by the turns, so that a resumed report samples as an unbroken one does.
        seeds = (digest([self.seed, question_row(each)]) for each in questions)
        requests = [q.request(int(seed[:8], 16)) for q, seed in zip(questions, seeds, strict=True)]
        return [
            [each.text, each.answerable, each.answerable_prob, each.source and each.source["file"]]
            for each in self.replier.reply(requests)
        ]

    @torch.no_grad()
    def prompt_map(self, combinations: Sequence[Attributes]) -> list[list[float]]:
        """The first two principal components of each combination's mean attribute prompt."""
        model = self.speaker and self.speaker.model
        if not isinstance(model, Dcg) or len(combinations) < 3:
            return []
        prompts = [model.conditioner(model.backbone, model.schema.resolve(c)) for c in combinations]
        if not all(map(len, prompts)):
            return []
        means = torch.stack([prompt.mean(dim=0) for prompt in prompts]).cpu().numpy()
        return PCA(2, svd_solver="full").fit_transform(means).tolist()


class Model(Source):
    """A saved ParlAI model."""

    def __init__(self, opt: Opt, spec: str) -> None:
        self.spec, self.agent = spec, load_agent(opt, ["--model-file", *words_of(spec)])
        settings = self.agent.opt
        if not hasattr(self.agent, "batch_act") or isinstance(self.agent, JudgeAgent):
            raise CdgError(f"--models {spec} should be a Torch agent that writes replies")
        self.speaker, self.seed = getattr(self.agent, "replier", None), settings.get("seed")
        self.replier = self.speaker or StockReplier(self.agent)
        own = self.speaker and self.speaker.settings
        keys = ["seed", *own.names(Role.INPUT, Role.REPLY)] if own else _STOCK_DECODING
        self.decoding = {flag(key): settings[key] for key in keys if key in settings}
        self.decoding |= own.arithmetic(self.agent.model) if own else {"--dtype": ""}
        files, pins = _named_files(settings), getattr(own, "pins_file", None)
        self.files = digest(
            files | {"pins": [file_digest(pins)]} if pins and pins.exists() else files
        )
        shaping = {k: v for k, v in settings.items() if not _PLACES.fullmatch(k)}
        self.identity = digest([shaping, self.decoding, self.files])

    @property
    def training_data(self) -> dict[str, Any]:
        return getattr(self.agent, "training_data", None) or {}

    def details(self, exam: Exam) -> dict[str, Any]:
        return {"training": getattr(self.agent, "training_record", None)}

    def cost(self, questions: Sequence[Question]) -> dict[str, float]:
        found, file = super().cost(questions), self.agent.opt["model_file"]
        if is_our_model(file):
            weights = Checkpoint.peek(file).weights.values()
            found["trained_weights"] = sum(each.numel() for each in weights) / 1e6
        return found

    def cache_key(self, batch_size: int) -> str:
        return digest([super().cache_key(batch_size), agent_code(type(self.agent))])


def agent_code(agent: type) -> list[str]:
    """Hashes of the files outside our package that define an agent."""
    outside = (kind for kind in agent.__mro__ if kind.__module__.partition(".")[0] != "cdg_parlai")
    files = {getattr(inspect.getmodule(kind), "__file__", None) for kind in outside}
    return sorted(map(file_digest, filter(None, files)))


def _named_files(settings: Opt) -> dict[str, list[str | None]]:
    """The contents of each file or folder that a setting names, and of a model's .opt."""
    names = {k: v for k, v in settings.items() if _FILES.fullmatch(k) and v and isinstance(v, str)}
    paths = {key: modelzoo_path(settings["datapath"], name) for key, name in names.items()}
    return {key: [path_digest(path), path_digest(f"{path}.opt")] for key, path in paths.items()}


def _append_to_cache(path: Path, replies: dict[str, list[Any]]) -> None:
    with writing(path, "the replies so far are kept, and the same command goes on from them"):
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("a") as file:
            file.write("\n" + json.dumps(replies))  # first, in case a kill left half a line


def _read_cache(path: Path) -> dict[str, list[Any]]:
    known: dict[str, list[Any]] = {}
    for line in path.read_text().split("\n") if path.exists() else ():
        with suppress(ValueError):
            known |= json.loads(line)
    return known
