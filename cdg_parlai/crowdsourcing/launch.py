"""Runs a study on Mephisto, from a Hydra config, until it is complete or is stopped."""

import cdg_parlai.compat.mephisto  # isort: skip

import logging
import signal
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import hydra
from hydra.core.config_store import ConfigStore
from mephisto.operations.operator import Operator
from mephisto.operations.registry import get_crowd_provider_from_type
from mephisto.tools.scripts import augment_config_from_db, get_db_from_config
from omegaconf import MISSING, DictConfig, OmegaConf
from parlai.core.opt import Opt
from parlai.crowdsourcing.utils.mturk import MTurkRunScriptConfig, soft_block_mturk_workers
from tqdm import tqdm

from cdg_parlai.core.errors import CdgError
from cdg_parlai.crowdsourcing import architect, blueprint, building
from cdg_parlai.crowdsourcing.desk import MOST_CHARACTERS, Desk
from cdg_parlai.crowdsourcing.study import Study
from cdg_parlai.reporting.models import Model


@dataclass
class ScriptConfig(MTurkRunScriptConfig):
    defaults: list[Any] = field(default_factory=list)  # Mephisto's name a file that it lacks
    instructions: list[str] = MISSING
    examples: list[dict[str, str]] = MISSING
    completion_code: str = ""

    def __post_init__(self) -> None:
        """ParlAI's base class would warn that it is deprecated."""


ConfigStore.instance().store(name="scriptconfig", node=ScriptConfig)


def configure(opt: Opt) -> DictConfig:
    """The protocol's config under the command line's overrides, checked before any long work."""
    folder = str(Path(__file__).with_name("hydra_configs"))
    try:
        with hydra.initialize_config_dir(folder, version_base="1.3"):
            config = hydra.compose("study", [f"conf={opt['protocol']}", *opt["overrides"]])
    except hydra.errors.HydraException as error:
        reason = str(error).partition("\n")[0]
        raise CdgError(
            f"--overrides: {reason} Write one as in mephisto.task.task_reward=0.5"
        ) from error
    settings = config.mephisto.architect
    if settings._architect_type == "loopback":
        settings.port = str(architect.free_port(opt["port"]))
    return config


def run(study: Study, raters: int, models: Mapping[str, Model], config: DictConfig) -> None:
    built, settings = building.build(), config.mephisto
    settings.blueprint.task_source = str(built / "bundle.js")
    settings.architect.server_source_path = str(built / "router")
    cdg_parlai.compat.mephisto.keep_data_in(study.folder.resolve() / "mephisto")
    database = get_db_from_config(config)
    _register_requester(database, settings.provider)
    augment_config_from_db(config, database)
    soft_block_mturk_workers(config, database, settings.blueprint.block_qualification)

    total = raters * len(study.pages)
    done = total - sum(study.missing(raters).values())
    operator = Operator(database)
    with tqdm(desc="rated", total=total, initial=done, unit="page", delay=1e-3) as progress:
        desk = Desk(study, raters, models, progress.update)
        operator.launch_task_run_or_die(settings, blueprint.shared_state(desk, _frontend(config)))
        _stop_on_signals(operator)
        if settings.architect._architect_type == "loopback":
            print(f"Raters go to http://{architect.HOST}:{settings.architect.port}/", flush=True)
        operator.wait_for_runs_then_shutdown(skip_input=True)


def _stop_on_signals(operator: Operator) -> None:
    def stop(*_: object) -> None:
        operator.is_shutdown = True
        logging.getLogger("asyncio").disabled = True  # Mephisto still writes to closed channels
        signal.signal(signal.SIGINT, signal.default_int_handler)  # a second Ctrl-C waits for nobody

    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, stop)


def _register_requester(database: Any, provider: DictConfig) -> None:
    """A study has a database of its own, which the `mephisto register` command would not find."""
    name = provider.get("requester_name")
    if name and not database.find_requesters(requester_name=name):
        get_crowd_provider_from_type(provider._provider_type).RequesterClass.new(database, name)


def _frontend(config: DictConfig) -> dict[str, Any]:
    return {
        "title": config.mephisto.task.task_title,
        "instructions": list(config.instructions),
        "examples": OmegaConf.to_container(config.examples),
        "completionCode": config.completion_code,
        "isLocal": config.mephisto.provider._provider_type == "mock",
        "mostCharacters": MOST_CHARACTERS,
    }
