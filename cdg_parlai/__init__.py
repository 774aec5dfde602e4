"""Controllable dialogue generation as ParlAI tasks and agents.

Python imports this module at every start (see `compat.discovery`), so it imports nothing heavy.
"""

from importlib import import_module

__version__ = "0.2.0.dev0"

# ParlAI resolves `-m cdg_parlai:dcg` as `getattr(cdg_parlai, "dcg")`.
_PUBLIC = {
    "dcg": "cdg_parlai.agents.dcg:DcgAgent",
    "fallback": "cdg_parlai.agents.fallback:FallbackAgent",
    "reader": "cdg_parlai.agents.reader:ReaderAgent",
    "mae": "cdg_parlai.agents.mae:MaeAgent",
    "classifier": "cdg_parlai.agents.classifier:ClassifierAgent",
    "pretrained": "cdg_parlai.agents.baselines:PretrainedAgent",
    "finetune": "cdg_parlai.agents.baselines:FinetuneAgent",
    "ctrl": "cdg_parlai.agents.baselines:CtrlAgent",
    "prompt_tuning": "cdg_parlai.agents.baselines:PromptTuningAgent",
    "cat_prompt": "cdg_parlai.agents.baselines:CatPromptAgent",
    "fudge": "cdg_parlai.agents.baselines:FudgeAgent",
    "pplm": "cdg_parlai.agents.baselines:PplmAgent",
    "cocon": "cdg_parlai.agents.baselines:CoconAgent",
    "fallback_e2e": "cdg_parlai.agents.fallback_baselines:FallbackE2eAgent",
    "fallback_pipeline": "cdg_parlai.agents.fallback_baselines:FallbackPipelineAgent",
    "PromptedAgent": "cdg_parlai.agents.prompted:PromptedAgent",
    "DcgAgent": "cdg_parlai.agents.dcg:DcgAgent",
    "Loss": "cdg_parlai.methods.extensions:Loss",
    "ScoredReply": "cdg_parlai.methods.extensions:ScoredReply",
    "DecodingRule": "cdg_parlai.methods.extensions:DecodingRule",
    "Reranker": "cdg_parlai.methods.extensions:Reranker",
    "Request": "cdg_parlai.core.exchange:Request",
    "Candidate": "cdg_parlai.core.exchange:Candidate",
    "Conditioner": "cdg_parlai.methods.prompts:Conditioner",
    "Backbone": "cdg_parlai.engine.backbones.backbone:Backbone",
    "load": "cdg_parlai.serving.api:load",
    "Model": "cdg_parlai.serving.api:Model",
    "Reply": "cdg_parlai.core.exchange:Reply",
    "CdgError": "cdg_parlai.core.errors:CdgError",
}


def __getattr__(name: str) -> object:
    if name not in _PUBLIC:
        raise AttributeError(f"cdg_parlai has no {name!r}; it has {', '.join(_PUBLIC)}")
    module, _, member = _PUBLIC[name].partition(":")
    return getattr(import_module(module), member)
