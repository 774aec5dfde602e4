"""The base of every agent that judges a reply's attributes."""

from abc import abstractmethod
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import torch
from parlai.core.message import Message
from parlai.core.metrics import AverageMetric, Metric
from parlai.core.opt import Opt
from parlai.core.torch_agent import Batch, History, Output

from cdg_parlai.agents.base import BaseAgent, Shared
from cdg_parlai.compat.flags import given
from cdg_parlai.compat.text import NoDictionary, NoHistory
from cdg_parlai.core.errors import CdgError
from cdg_parlai.core.settings import flag
from cdg_parlai.methods.judge import Case, Judge, Judgement, Learn, Trial

_UNREAD_FLAGS = ("text_truncate", "truncate", "history_size", "rank_candidates")


class JudgeAgent(BaseAgent):
    """Judges a turn's `response`, else its label, else its text."""

    model: Judge

    @classmethod
    def history_class(cls) -> type[History]:
        return NoHistory

    def __init__(self, opt: Opt, shared: Shared | None = None) -> None:
        if unread := [key for key in _UNREAD_FLAGS if key in given(opt)]:
            raise CdgError(
                f"{flag(unread[0])} is not supported: a judge reads only the reply, "
                "up to --label-truncate"
            )
        super().__init__(opt, shared)
        self.criterion = None
        self.schema.asked(self.settings.attributes, {})  # a mistyped flag fails now
        if self.trains and not shared:
            if not (weights := [each for each in self.model.parameters() if each.requires_grad]):
                raise CdgError("these settings leave nothing to train")
            self.init_optim(weights)

    def build_dictionary(self) -> NoDictionary:
        return NoDictionary()

    def build_model(self) -> Judge:
        return self.model

    @abstractmethod
    def trial_metrics(
        self, trial: Trial, fields: dict[str, Any]
    ) -> Iterator[tuple[str, Metric]]: ...

    def vectorize(self, obs: Message, history: History, **_: Any) -> Message:
        labels = obs.get("labels") or obs.get("eval_labels") or [obs.get("text") or ""]
        reply = labels[0] if obs.get("response") is None else obs["response"]
        obs["text_vec"] = torch.tensor(self.model.reply_tokens(reply), dtype=torch.long)
        return obs

    def batchify(self, obs_batch: list[Message], sort: bool = False) -> Batch:
        batch = super().batchify(obs_batch)
        turns = [obs_batch[index] for index in batch.valid_indices] if batch.batchsize else []
        batch["cases"] = list(map(self._case, turns))
        return batch

    def _case(self, turn: Message) -> Case:
        attributes = self.schema.asked(self.settings.attributes, turn.get("attributes"))
        is_gold = turn.get("response") is None and bool(
            turn.get("labels") or turn.get("eval_labels")
        )
        return Case(turn["text_vec"].tolist(), attributes, is_gold)

    def learn(self, batch: Batch) -> None:
        self._judge(batch, self.backward)

    def eval_step(self, batch: Batch) -> Output | None:
        if not batch.batchsize:
            return None
        replies = [each.fields for each in self._judge(batch, None)]
        # Beside a label, a text would be scored as an attempt at it.
        texts = [
            None if case.is_gold else self.model.describe(fields)
            for case, fields in zip(batch.cases, replies, strict=True)
        ]
        return Output(texts, **{key: [fields[key] for fields in replies] for key in replies[0]})

    def _judge(self, batch: Batch, learn: Learn | None) -> list[Judgement]:
        found = self.model.judge(batch.cases, self.settings.tokens_per_pass, learn)
        metrics: dict[str, list[Metric | None]] = defaultdict(lambda: [None] * len(found))
        for at, each in enumerate(found):
            for trial in each.trials:
                own = [("loss", AverageMetric(trial.loss)), *self.trial_metrics(trial, each.fields)]
                for name, metric in own:
                    metrics[name][at] += metric
        for name, by_case in metrics.items():
            self.record_local_metric(name, by_case)
        return found
