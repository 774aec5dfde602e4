"""The `mae` agent: a reference-free judge of any attribute, discrete or free text."""

from collections.abc import Iterator
from typing import Any, ClassVar

from parlai.core.metrics import Metric

from cdg_parlai.agents.judge import JudgeAgent
from cdg_parlai.evaluation.answerability import auroc, macro_auroc
from cdg_parlai.evaluation.corpus_metric import CorpusMetric
from cdg_parlai.methods.judge import Trial
from cdg_parlai.methods.mae_method import MaeMethod


class MaeAgent(JudgeAgent):
    METHOD, LEARNING_RATE = MaeMethod, 0.05
    TRAINING: ClassVar[dict[str, Any]] = {
        "batchsize": 16,
        "log_every_n_steps": 25,
        "validation_max_exs": 256,
        "validation_metric": "macro_auroc",
        "validation_metric_mode": "max",
    }

    def trial_metrics(self, trial: Trial, fields: dict[str, Any]) -> Iterator[tuple[str, Metric]]:
        group = (trial.name, trial.value if isinstance(trial.value, str) else "")
        verdict = trial.is_true, trial.score
        yield "auroc", CorpusMetric(auroc, [verdict])
        for name in ("macro_auroc", f"{trial.name}_macro_auroc"):
            yield name, CorpusMetric(macro_auroc, [(group, verdict)])
