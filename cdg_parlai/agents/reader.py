"""The `reader` agent: whether a turn's knowledge answers it, and in which sentence."""

from typing import Any, ClassVar

import torch
from parlai.core.message import Message
from parlai.core.opt import Opt
from parlai.core.torch_agent import Batch, History, Output
from scipy.special import expit

from cdg_parlai.agents.base import BaseAgent, Shared
from cdg_parlai.compat.text import NoDictionary, NoHistory
from cdg_parlai.core.exchange import spoken_lines
from cdg_parlai.methods.judge import Learn
from cdg_parlai.methods.reader import Finding, Reader
from cdg_parlai.methods.reader_method import ReaderMethod


class ReaderAgent(BaseAgent):
    METHOD = ReaderMethod
    TRAINING: ClassVar[dict[str, Any]] = {
        "batchsize": 16,
        "log_every_n_steps": 25,
        "validation_max_exs": 512,
        "validation_metric": "verdict_loss",
    }

    model: Reader

    @classmethod
    def history_class(cls) -> type[History]:
        return NoHistory

    def __init__(self, opt: Opt, shared: Shared | None = None) -> None:
        super().__init__(opt, shared)
        self.criterion = None
        if self.trains and not shared:
            self.init_optim(list(self.model.trained_weights().values()))

    def build_dictionary(self) -> NoDictionary:
        return NoDictionary()

    def build_model(self) -> Reader:
        return self.model

    def vectorize(self, obs: Message, history: History, **_: Any) -> Message:
        turns, passage = spoken_lines(obs.get("text") or ""), obs.get("knowledge") or ""
        gold = obs.get("answerable"), obs.get("expected_fact") or ()
        obs["case"] = self.model.case(turns, "", passage, *gold)
        obs["text_vec"] = torch.tensor(obs["case"].tokens)
        return obs

    def batchify(self, obs_batch: list[Message], sort: bool = False) -> Batch:
        batch = super().batchify(obs_batch)
        batch["cases"] = (
            [obs_batch[at]["case"] for at in batch.valid_indices] if batch.batchsize else []
        )
        return batch

    def learn(self, batch: Batch) -> None:
        self._read(batch, self.backward)

    def eval_step(self, batch: Batch) -> Output | None:
        if not batch.batchsize:
            return None
        probabilities = [float(expit(each.logit)) for each in self._read(batch, None)]
        return Output(answerable=[p > 0.5 for p in probabilities], answerable_prob=probabilities)

    def _read(self, batch: Batch, learn: Learn | None) -> list[Finding]:
        found = self.model.read(batch.cases, self.settings.tokens_per_pass, learn)
        hits = [
            each.statements.index(max(each.statements)) in case.answers if case.answers else None
            for case, each in zip(batch.cases, found, strict=True)
        ]
        self.record("verdict_loss", [each.loss for each in found])
        self.record("statement_acc", hits)
        return found
