"""One launch of a study as a task run in Mephisto's database."""

import cdg_parlai.compat.mephisto  # noqa: F401  # isort: skip

import json
import sqlite3
from dataclasses import asdict
from pathlib import Path
from typing import Any

from mephisto.abstractions.blueprint import AgentState, SharedTaskState
from mephisto.abstractions.databases.local_singleton_database import MephistoSingletonDB
from mephisto.data_model.assignment import Assignment, AssignmentState
from mephisto.data_model.task_run import TaskRun
from mephisto.operations.registry import get_crowd_provider_from_type
from mephisto.utils.logger_core import set_mephisto_log_level
from omegaconf import DictConfig, OmegaConf

from cdg_parlai.core.errors import CdgError
from cdg_parlai.crowdsourcing.blueprint import StudyBlueprint
from cdg_parlai.crowdsourcing.study import Submission


class Ledger:
    def __init__(self, folder: Path, settings: DictConfig) -> None:
        set_mephisto_log_level(level=settings.log_level)
        (folder := folder.resolve() / "mephisto").mkdir(exist_ok=True)
        try:
            self.database = database = MephistoSingletonDB(str(folder / "database.db"))
        except sqlite3.DatabaseError as error:
            raise CdgError(
                f"cannot open {folder / 'database.db'} ({error}); restore it, or move {folder} "
                "away, which loses no rating"
            ) from error
        self.provider = get_crowd_provider_from_type(settings.provider._provider_type)(database)
        self.requester = self._requester(settings.provider.get("requester_name"))
        name, kind = settings.task.task_name, StudyBlueprint.BLUEPRINT_TYPE
        tasks = database.find_tasks(task_name=name)
        run = database.new_task_run(
            tasks[0].db_id if tasks else database.new_task(name, kind),
            self.requester.db_id,
            json.dumps(OmegaConf.to_yaml(settings, resolve=True)),
            self.provider.PROVIDER_TYPE,
            kind,
            self.requester.is_sandbox(),
        )
        self.run = TaskRun.get(database, run)
        self._blueprint = self.run.get_blueprint(settings, SharedTaskState())

    def new_unit(self) -> Any:
        run = self.run
        number = self.database.new_assignment(
            run.task_id, run.db_id, run.requester_id, run.task_type, run.provider_type, run.sandbox
        )
        assignment = Assignment.get(self.database, number)
        assignment.write_assignment_data(*self._blueprint.get_initialization_data())
        reward = run.get_task_args().task_reward
        return self.provider.UnitClass.new(self.database, assignment, 0, reward)

    def enter(self, unit: Any, submission: Submission, **provider_data: str) -> Any:
        """Makes the page the unit's work, and returns the agent that did it."""
        name = submission.rater + "_sandbox" * self.provider.is_sandbox()
        known = self.database.find_workers(worker_name=name)
        worker = (
            known[0] if known else self.provider.WorkerClass.new(self.database, submission.rater)
        )
        unit.set_db_status(AssignmentState.LAUNCHED)  # no other state takes an agent
        agent = self.provider.AgentClass.new_from_provider_data(
            self.database, worker, unit, provider_data
        )
        agent.handle_submit(asdict(submission))
        agent.update_status(AgentState.STATUS_COMPLETED)
        unit.set_db_status(AssignmentState.COMPLETED)
        return agent

    def _requester(self, name: str | None) -> Any:
        """A study has a database of its own, which `mephisto register` would not find."""
        kind = self.provider.PROVIDER_TYPE
        name = "MOCK_REQUESTER" if kind == "mock" else str(name).removesuffix("_sandbox")
        name += "_sandbox" * (kind == "mturk_sandbox")
        known = self.database.find_requesters(requester_name=name)
        return known[0] if known else self.provider.RequesterClass.new(self.database, name)
