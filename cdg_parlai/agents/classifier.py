"""The `classifier` agent: a judge of any discrete attributes."""

from collections.abc import Iterator
from itertools import permutations
from typing import Any, ClassVar

from parlai.core.metrics import AverageMetric, Metric
from parlai.core.torch_agent import Batch

from cdg_parlai.agents.judge import JudgeAgent
from cdg_parlai.evaluation.corpus_metric import CorpusMetric
from cdg_parlai.evaluation.statistics import macro_mean
from cdg_parlai.methods.classifier_method import ClassifierMethod
from cdg_parlai.methods.judge import Trial


class ClassifierAgent(JudgeAgent):
    METHOD = ClassifierMethod
    TRAINING: ClassVar[dict[str, Any]] = {
        "batchsize": 32,
        "log_every_n_steps": 25,
        "validation_max_exs": 1024,
        "validation_metric": "macro_acc",
        "validation_metric_mode": "max",
    }

    def learn(self, batch: Batch) -> None:
        if self.opt["skip_unseen_pairs"]:
            pairs = (pair for each in self.combinations for pair in permutations(each.items(), 2))
            self.model.seen_pairs = set(pairs)  # type: ignore[assignment]
        super().learn(batch)

    def chat_flags(self) -> list[str]:
        return []

    def trial_metrics(self, trial: Trial, fields: dict[str, Any]) -> Iterator[tuple[str, Metric]]:
        name, value = trial.name, trial.value
        hit = int(fields["predicted"][name] == value)
        yield f"{name}_acc", AverageMetric(hit)
        yield f"{name}_macro_acc", CorpusMetric(macro_mean, [(value, hit)])
        yield "macro_acc", CorpusMetric(macro_mean, [((name, value), hit)])
        if not self.is_training:
            yield f"{name}={value}_acc", AverageMetric(hit)
