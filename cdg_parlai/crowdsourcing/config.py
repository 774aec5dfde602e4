"""A study's Hydra config: its protocol's file, under the overrides."""

import cdg_parlai.compat.mephisto  # noqa: F401  # isort: skip

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import hydra
from hydra.core.config_store import ConfigStore
from omegaconf import MISSING, DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException
from parlai.crowdsourcing.utils.mturk import MTurkRunScriptConfig
from parlai.utils import logging

from cdg_parlai.core.errors import CdgError
from cdg_parlai.core.text_files import read_text
from cdg_parlai.crowdsourcing import blueprint  # noqa: F401  # it registers itself

_LEAST = {
    "absence_seconds": 1,
    "closing_seconds": 0,
    "mephisto.task.task_reward": 0,
    "mephisto.task.assignment_duration_in_seconds": 30,
    "mephisto.task.no_submission_patience": 1,
    "mephisto.task.maximum_units_per_worker": 0,
    "mephisto.task.max_num_concurrent_units": 0,
}
# Mephisto's other settings are for its own router and task runners.
_HEEDED = re.compile(r"mephisto.(task\.task_.*|provider.*|blueprint\.block_.*|log_level)")


@dataclass
class ScriptConfig(MTurkRunScriptConfig):
    defaults: list[Any] = field(default_factory=list)  # Mephisto's name a file that it lacks
    instructions: list[str] = MISSING
    examples: list[dict[str, str]] = MISSING
    completion_code: str = MISSING
    absence_seconds: float = MISSING
    closing_seconds: float = MISSING

    def __post_init__(self) -> None:
        """ParlAI's base class would warn that it is deprecated."""


ConfigStore.instance().store(name="scriptconfig", node=ScriptConfig)


def configure(protocol: str, overrides: Sequence[str], public_url: str) -> DictConfig:
    """It is checked here, before any long work."""
    for key in map(_key, overrides):
        if re.match(r"mephisto[./]architect", key):
            raise CdgError(
                f"--overrides: leave out {key}, since a study serves its own pages; to reach a "
                "crowd, put it behind an HTTPS proxy and give that address as --public-url"
            )
    folder = str(Path(__file__).with_name("hydra_configs"))
    try:
        with hydra.initialize_config_dir(folder, version_base="1.3"):
            config = hydra.compose("study", [f"conf={protocol}", *map(_code_as_text, overrides)])
        OmegaConf.to_container(config, resolve=True)
    except (hydra.errors.HydraException, OmegaConfBaseException) as error:
        reason = str(error).partition("\n")[0]
        raise CdgError(
            f"--overrides: {reason} Write one as in mephisto.task.task_reward=0.5"
        ) from error
    for key, least in _LEAST.items():
        if not (value := OmegaConf.select(config, key)) >= least:
            raise CdgError(f"--overrides: {key} is {value}; it should be at least {least}")
    for key in map(_key, overrides):
        if key.startswith("mephisto") and not (key in _LEAST or _HEEDED.fullmatch(key)):
            logging.warning(f"--overrides: {key} has no effect on a study")
    if is_on_mturk(config):
        _check_mturk(config, public_url)
    return config


def merged(kept: Sequence[str], given: Sequence[str]) -> list[str]:
    """A setting that is given again replaces the one that was kept."""
    return list({_key(each): each for each in [*kept, *given]}.values())


def is_on_mturk(config: DictConfig) -> bool:
    return config.mephisto.provider._provider_type != "mock"


def _check_mturk(config: DictConfig, public_url: str) -> None:
    reward = config.mephisto.task.task_reward
    if not public_url:
        raise CdgError("MTurk needs --public-url, the HTTPS address of a proxy for this study")
    if not config.mephisto.provider.get("requester_name"):
        raise CdgError("MTurk needs --overrides mephisto.provider.requester_name=AWS_PROFILE")
    if round(reward, 2) != reward:
        raise CdgError(
            f"--overrides: mephisto.task.task_reward is {reward}; MTurk pays whole cents"
        )
    for file in filter(None, (config.mturk.get("worker_blocklist_paths") or "").split(",")):
        read_text("mturk.worker_blocklist_paths", file, "a worker's ID on each line")


def _key(override: str) -> str:
    return override.partition("=")[0].lstrip("+~")


def _code_as_text(override: str) -> str:
    """Hydra would read a code such as 12E45678 as a number."""
    return re.sub(r"^(\+*completion_code)=(\w+)$", r"\1='\2'", override)
