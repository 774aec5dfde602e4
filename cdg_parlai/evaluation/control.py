"""The control metrics that `--metrics` names, for `eval_model` and the report alike."""

from collections.abc import Iterator, Sequence
from importlib import import_module

from parlai.core.opt import Opt
from parlai.core.params import ParlaiParser

from cdg_parlai.evaluation.corpus_metric import CorpusMetric
from cdg_parlai.evaluation.measure import Measure
from cdg_parlai.evaluation.replies import Reply
from cdg_parlai.evaluation.statistics import macro_mean

# Imported only when asked for: most bring transformers with them.
MEASURES = {
    "judge": "judged.Accuracy",
    "outside": "judged.OutsideAccuracy",
    "mae": "judged.MaeScore",
    "ctrleval": "ctrleval.CtrlEval",
    "sim": "persona.Similarity",
    "nli": "persona.Entailment",
    "meteor": "references.Meteor",
}
_CONTROL = ("judge", "outside", "mae", "sim", "nli")


def add_judge_flags(parser: ParlaiParser) -> None:
    group = parser.add_argument_group("Judges, for --metrics control or " + ", ".join(MEASURES))
    group.add_argument(
        "--judge-model", default="zoo:cdg_parlai/judge/model", help="A trained classifier agent."
    )
    group.add_argument(
        "--outside-judge-model",
        default="zoo:cdg_parlai/outside_judge/model",
        help="A second classifier, trained on other data. It scores the values that it knows.",
    )
    group.add_argument(
        "--mae-model", default="zoo:cdg_parlai/mae/model", help="A trained mae agent, or a preset."
    )
    group.add_argument(
        "--ctrleval-model",
        default="google/flan-t5-base",
        help="A T5: a Hugging Face name or a folder.",
    )
    group.add_argument(
        "--similarity-model",
        default="sentence-transformers/all-MiniLM-L6-v2",
        help="A sentence encoder: a Hugging Face name or a folder.",
    )
    group.add_argument(
        "--nli-model",
        default="FacebookAI/roberta-large-mnli",
        help="A natural language inference model: a Hugging Face name or a folder.",
    )
    group.add_argument(
        "--nli-relevance",
        type=float,
        default=0.4,
        help="A sentence counts for P-NLI only if its cosine with the reply is this high. "
        "-1 counts them all.",
    )


def asked_measures(opt: Opt) -> list[Measure]:
    asked = {name.strip() for name in (opt.get("metrics") or "").split(",")}
    asked |= set(_CONTROL) if "control" in asked else set()
    paths = [path.split(".") for name, path in MEASURES.items() if name in asked]
    return [getattr(import_module(f"{__package__}.{module}"), kind)(opt) for module, kind in paths]


def control_metrics(
    measures: Sequence[Measure], reply: Reply
) -> Iterator[tuple[str, CorpusMetric]]:
    """Metrics that judge only when they are read, and so all the waiting replies at once."""
    for measure in measures:
        for name in measure.names(reply.question):
            yield name, _JudgedMetric(measure, name, [reply])


class _JudgedMetric(CorpusMetric):
    def __init__(self, measure: Measure, name: str, replies: list[Reply]) -> None:
        super().__init__(macro_mean, replies)
        self._measure, self._name = measure, name

    def value(self) -> float:
        return macro_mean(self._scores())

    def __reduce__(self) -> tuple[type, tuple[object, ...]]:
        """A worker sends the others its scores, and not its judge."""
        return CorpusMetric, (macro_mean, self._scores())

    def _scores(self) -> list[tuple[str, float]]:
        found = (scores[self._name] for scores in self._measure(self._items()))
        return [(score.group, score.value) for score in found]
