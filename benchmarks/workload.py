"""What every part of the benchmark runs on."""

from dataclasses import dataclass
from pathlib import Path
from random import Random
from typing import Any

import torch
import transformers
from parlai.core.agents import create_agent
from parlai.core.opt import Opt
from parlai.core.teachers import create_task_agent_from_taskname
from parlai.scripts.train_model import setup_args
from tokenizers import ByteLevelBPETokenizer

from cdg_parlai.engine.hardware import DTYPES, is_native
from cdg_parlai.tasks import sample
from cdg_parlai.tasks.examples import Example


@dataclass(frozen=True)
class Workload:
    backbone: str
    task: str
    datapath: str
    device: str
    precisions: list[str]
    rounds: int
    peers: str | None  # the folder of their environments
    scratch: str

    @staticmethod
    def native_precisions(device: str) -> list[str]:
        return [name for name in ("fp32", "bf16") if is_native(DTYPES[name], torch.device(device))]

    @property
    def flags(self) -> dict[str, Any]:
        """What any agent of ours needs to run here."""
        return {"datapath": self.datapath, "no_cuda": self.device == "cpu"}

    @property
    def training_flags(self) -> dict[str, Any]:
        dcg = {"model": "cdg_parlai:dcg", "task": self.task, "backbone": self.backbone}
        return self.flags | dcg | {"tuning": "prompts"}  # the peers have no adapter

    def examples(self, count: int) -> list[Example]:
        """A seeded draw from the training data."""
        teacher = create_task_agent_from_taskname(self._opt())[0]
        return Random(0).choices(teacher.examples, k=count)

    def untrained_model(self) -> str:
        """A DCG model whose prompts still are plain words, which peers can take as tokens."""
        file = Path(self.scratch, "model")
        if not file.exists():
            create_agent(self._opt()).save(str(file))
        return str(file)

    def _opt(self) -> Opt:
        return setup_args().parse_kwargs(**self.training_flags, loglevel="error")


def write_stand_in(scratch: Path) -> str:
    """Random weights of GPT-2's shape, and a tokenizer learnt from the bundled sample."""
    texts = [text for each in sample.load()["train"] for text in (*each.history, each.response)]
    tokenizer = ByteLevelBPETokenizer()
    tokenizer.train_from_iterator(texts, special_tokens=["<|endoftext|>"], show_progress=False)
    config = transformers.GPT2Config(bos_token_id=0, eos_token_id=0)
    torch.manual_seed(0)
    transformers.GPT2LMHeadModel(config).save_pretrained(scratch / "backbone")
    tokenizer.save(str(scratch / "backbone" / "tokenizer.json"))
    return str(scratch / "backbone")
