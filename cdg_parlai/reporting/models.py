"""A saved ParlAI model as a report's system. Its replies are cached as they come."""

import inspect
import json
import re
import shlex
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import torch
from parlai.core.build_data import modelzoo_path
from parlai.core.message import Message
from parlai.core.opt import Opt
from sklearn.decomposition import PCA
from tqdm import tqdm

import cdg_parlai
from cdg_parlai.agents.decoder import DECODING_FLAGS
from cdg_parlai.attributes import Attributes
from cdg_parlai.compat.flags import flag
from cdg_parlai.core.digests import digest, file_digest, path_digest
from cdg_parlai.core.saving import writing
from cdg_parlai.errors import CdgError
from cdg_parlai.evaluation.judged import load_agent
from cdg_parlai.evaluation.replies import Question, Reply
from cdg_parlai.reporting.rows import question_row

_DECODING = (
    *DECODING_FLAGS,
    *("beam_block_list_filename", "label_truncate", "text_truncate", "seed", "guidance"),
    *("guidance_contrast", "guidance_plausibility", "guidance_scales"),
    *("control_decoding", "answerable_threshold", "answer_small_talk"),
)

_FILES = re.compile(r".*_(file|filename|model)|.*backbone")
# Every other setting counts as shaping a reply, so that a new one cannot be forgotten.
_PLACES = re.compile(r".*path|parlai_home|(model|dict)_file|starttime|override|loglevel|no_cuda")


class Model:
    """`spec` is a model's file, and then any flags for it."""

    def __init__(self, opt: Opt, spec: str) -> None:
        self.spec = spec
        words = [spec] if Path(spec).is_file() else shlex.split(spec)
        self.agent = load_agent(opt, ["--model-file", *words])
        settings = self.agent.opt
        if not hasattr(self.agent, "batch_act") or hasattr(self.agent, "assess"):
            raise CdgError(f"--models {spec} should be a Torch agent that writes replies")
        keys = [*_DECODING, *getattr(self.agent, "KNOBS", ())]
        self.decoding = {flag(key): settings[key] for key in keys if key in settings}
        self.decoding["--dtype"] = str(getattr(self.agent, "dtype", "")).removeprefix("torch.")
        self.files = digest(_named_files(settings))
        shaping = {k: v for k, v in settings.items() if not _PLACES.fullmatch(k)}
        self.identity = digest([shaping, self.decoding, self.files])

    @property
    def training_data(self) -> dict[str, Any]:
        return getattr(self.agent, "training_data", {})

    def replies(self, questions: Sequence[Question], folder: Path, batch_size: int) -> list[Reply]:
        path = folder / f"{self._cache_key(batch_size)}.jsonl"
        known = _read_cache(path)
        keys = [digest(question_row(question)) for question in questions]
        asked = dict(zip(keys, questions, strict=True))
        missing = [(key, question) for key, question in asked.items() if key not in known]
        with tqdm(desc=self.spec, total=len(missing), delay=3) as progress:
            for start in range(0, len(missing), batch_size):
                batch = dict(missing[start : start + batch_size])
                self._reseed(int(digest([self.agent.opt.get("seed"), *batch])[:8], 16))
                new = dict(zip(batch, self.answer(list(batch.values())), strict=True))
                _append_to_cache(path, new)
                known |= new
                progress.update(len(batch))
        return [Reply(q, *known[key]) for key, q in zip(keys, questions, strict=True)]

    def _cache_key(self, batch_size: int) -> str:
        """Beside the model: the code that runs it, and all that its rounding depends on."""
        modules = (inspect.getmodule(kind) for kind in type(self.agent).__mro__)
        sources = {file for each in modules if (file := getattr(each, "__file__", None))}
        code = [path_digest(cdg_parlai.__path__[0], "*.py"), *map(file_digest, sorted(sources))]
        device = getattr(self.agent, "device", None)
        return digest([self.identity, code, torch.__version__, device, batch_size])

    def _reseed(self, seed: int) -> None:
        """By the batch's own turns, so that a resumed report samples as an unbroken one does."""
        getattr(self.agent, "reseed", torch.manual_seed)(seed)

    def answer(self, questions: Sequence[Question]) -> list[list[Any]]:
        """Each text, verdict and probability, in one batch and with no cache."""
        turns = [
            Message(question_row(each), text="\n".join(each.history), episode_done=True)
            for each in questions
        ]
        replies = self.agent.batch_act([self.agent.clone().observe(turn) for turn in turns])
        return [
            [reply.get("text") or "", reply.get("answerable"), reply.get("answerable_prob")]
            for reply in replies
        ]

    @torch.no_grad()
    def prompt_map(self, combinations: Sequence[Attributes]) -> list[list[float]]:
        """The first two principal components of each combination's mean attribute prompt."""
        model = getattr(self.agent, "model", None)
        if model is None or not hasattr(model, "conditioner") or len(combinations) < 3:
            return []
        prompts = [model.conditioner(model.backbone, self.agent.resolve(c)) for c in combinations]
        if not all(map(len, prompts)):
            return []
        means = torch.stack([prompt.mean(dim=0) for prompt in prompts]).cpu().numpy()
        return PCA(2, svd_solver="full").fit_transform(means).tolist()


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
