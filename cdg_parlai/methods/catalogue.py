"""Every method by the name that a model's file gives, and opening such a file."""

from importlib import import_module
from pathlib import Path
from typing import Any

from cdg_parlai.core.errors import CdgError
from cdg_parlai.core.model_files import read_defaults
from cdg_parlai.core.settings import flag
from cdg_parlai.engine.checkpoint import Checkpoint
from cdg_parlai.methods.method import Method, Model, trained_architecture

# Imported only when asked for: some bring transformers with them.
_METHODS = {
    "dcg": "dcg_method:DcgMethod",
    "fallback": "fallback_method:FallbackMethod",
    "reader": "reader_method:ReaderMethod",
    "mae": "mae_method:MaeMethod",
    "classifier": "classifier_method:ClassifierMethod",
    "pretrained": "baselines.prompted:Pretrained",
    "finetune": "baselines.prompted:Finetune",
    "ctrl": "baselines.prompted:Ctrl",
    "prompt_tuning": "baselines.prompted:PromptTuning",
    "cat_prompt": "baselines.prompted:CatPrompt",
    "fudge": "baselines.fudge:FudgeMethod",
    "pplm": "baselines.pplm:PplmMethod",
    "cocon": "baselines.cocon:CoconMethod",
    "fallback_e2e": "baselines.end_to_end:EndToEndMethod",
    "fallback_pipeline": "baselines.pipeline:PipelineMethod",
}


def method_named(name: str) -> type[Method]:
    if name not in _METHODS:
        raise CdgError(f"there is no method {name}; there are {', '.join(_METHODS)}")
    module, _, member = _METHODS[name].partition(":")
    return getattr(import_module(f"{__package__}.{module}"), member)


def open_model(path: str | Path, **given: Any) -> tuple[Method, Checkpoint]:
    """A saved model's settings, under those `given`, and its weights."""
    checkpoint = Checkpoint.load(path)
    if not (agent := read_defaults(path).get("model", "cdg_parlai")).startswith("cdg_parlai"):
        raise CdgError(f"{path} needs its own agent, {agent}; only our agents' models fit here")
    method = method_named(checkpoint.agent)
    if unknown := given.keys() - method.rules().keys():
        raise CdgError(f"{path} has no setting {flag(min(unknown))}")
    # No model's file may say where turns are sent.
    stored = read_defaults(path) | {"wording_model": None}
    values = stored | given | trained_architecture(checkpoint, str(path), given)
    return method.of(values).resolved(is_training=False), checkpoint


def load_model(
    settings: Method, checkpoint: Checkpoint | None = None, path: str | None = None
) -> Model:
    """Ready to run, and not to train."""
    model = settings.load(settings.known_attributes(checkpoint), checkpoint, path)
    settings.finish(model, is_training=False)
    return model
