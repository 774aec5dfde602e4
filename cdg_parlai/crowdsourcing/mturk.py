"""Raters from MTurk, through Mephisto's provider. A HIT is a unit, and pays for one page."""

import cdg_parlai.compat.mephisto  # noqa: F401  # isort: skip

import io
import math
import time
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout, suppress
from typing import Any

from botocore.exceptions import BotoCoreError, ClientError
from mephisto.abstractions.blueprint import AgentState, SharedTaskState
from mephisto.data_model.assignment import AssignmentState
from mephisto.data_model.qualification import QUAL_NOT_EXIST
from mephisto.utils.qualifications import make_qualification_dict
from omegaconf import DictConfig
from parlai.crowdsourcing.utils.mturk import soft_block_mturk_workers
from parlai.utils import logging

from cdg_parlai.core.errors import CdgError
from cdg_parlai.crowdsourcing.desk import Progress
from cdg_parlai.crowdsourcing.ledger import Ledger
from cdg_parlai.crowdsourcing.ratings import failed_raters
from cdg_parlai.crowdsourcing.study import Study

_SITES = {"mturk": "https://www.mturk.com", "mturk_sandbox": "https://workersandbox.mturk.com"}
_SPARE_SHARE = 0.25  # more HITs than pages, for those that are offered again
_CHECK_SECONDS = 30
_LIVE = (AssignmentState.LAUNCHED, AssignmentState.ASSIGNED)


class MTurkCrowd:
    """It takes over the HITs of earlier launches, so a kill strands no worker and no money."""

    def __init__(self, ledger: Ledger, study: Study, config: DictConfig) -> None:
        self._ledger, self._study, self._config = ledger, study, config
        kind = ledger.provider.PROVIDER_TYPE
        self.hand_in_url = f"{_SITES[kind]}/mturk/externalSubmit"
        with _asking_mturk():
            self._client = ledger.requester._get_client(ledger.requester._requester_name)
        units = ledger.database.find_units(requester_id=ledger.requester.db_id)
        self._units = {hit: unit for unit in units if (hit := unit.get_mturk_hit_id())}
        self._url, self._allowance, self._checked = "", 0, 0.0

    def knows(self, task: str) -> bool:
        return task in self._units

    def prepare(self, progress: Progress) -> None:
        with _asking_mturk():
            balance = self._ledger.requester.get_available_budget()
        self._refresh()
        most = math.ceil(progress.missing * (1 + _SPARE_SHARE))
        self._allowance = max(most - self._waiting(progress), 0)
        if not self._ledger.provider.is_sandbox():
            _confirm(self._allowance, self._config.mephisto.task.task_reward, balance)

    def invite(self, url: str, progress: Progress) -> None:
        ledger, settings = self._ledger, self._config.mephisto
        with _asking_mturk():
            blocked, qualifications = settings.blueprint.block_qualification, []
            if self._config.mturk.get("worker_blocklist_paths"):
                soft_block_mturk_workers(self._config, ledger.database, blocked)
                qualifications = [make_qualification_dict(blocked, QUAL_NOT_EXIST, None)]
            state = SharedTaskState(qualifications=qualifications)
            ledger.provider.setup_resources_for_task_run(ledger.run, settings, state, url)
            self._url, self._checked = url, time.monotonic()
            self._post(progress)
        if live := self._live():
            link = ledger.provider.datastore.get_hit_mapping(live[-1].db_id)["link"]
            print(f"HITs on offer: {len(live)}. Workers go to {link}", flush=True)

    def tend(self, progress: Progress) -> bool:
        if time.monotonic() - self._checked >= _CHECK_SECONDS:
            with _warning("the study goes on, and will try again"):
                self._refresh()
                self._post(progress)
            self._checked = time.monotonic()
        return bool(self._allowance or self._live())

    def dismiss(self, progress: Progress) -> None:
        for unit in self._live():
            with _warning("a HIT may still be on offer; run the same command to withdraw it"):
                unit.expire()
        pages = {(each.task, each.rater): each for each in progress.submissions}
        failed = failed_raters(self._study, self._study.settings["failed_share"])
        approved, doubtful = 0, []
        for hit, unit in self._units.items():
            with _warning("run the same command to approve the rest"):
                for work in self._handed_in(hit, unit):
                    page, number = pages.get((hit, work["WorkerId"])), work["AssignmentId"]
                    agent = unit.get_assigned_agent()
                    if page and not agent:
                        agent = self._ledger.enter(unit, page, hit_id=hit, assignment_id=number)
                    if page and page.rater not in failed:
                        # The agent's own approve_work would hide a refusal.
                        self._client.approve_assignment(AssignmentId=number)
                        agent.update_status(AgentState.STATUS_APPROVED)
                        approved += 1
                    else:
                        reason = "failed the checks" if page else "sent no page"
                        doubtful.append(
                            f"assignment {number}, whose worker {work['WorkerId']} {reason}"
                        )
        print(f"Assignments approved: {approved}.")
        for each in doubtful:
            print(f"Left for you to decide, or MTurk approves it after a week: {each}")

    def _live(self) -> list[Any]:
        return [unit for unit in self._units.values() if unit.db_status in _LIVE]

    def _refresh(self) -> None:
        for unit in self._live():
            with _warning("it is taken to be still on offer"):
                unit.get_status()

    def _waiting(self, progress: Progress) -> int:
        """The HITs that can still bring a page."""
        used = {each.task for each in progress.submissions}
        return sum(unit.get_mturk_hit_id() not in used for unit in self._live())

    def _post(self, progress: Progress) -> None:
        at_once = self._config.mephisto.task.max_num_concurrent_units or progress.missing
        wanted = min(progress.missing, at_once) - self._waiting(progress)
        for _ in range(min(wanted, self._allowance)):
            unit = self._ledger.new_unit()
            with redirect_stdout(io.StringIO()):  # it prints the same link for every HIT
                unit.launch(self._url)
            self._allowance -= 1
            # Mephisto would pair them when a worker comes, and forget the rest at a kill.
            *_, hit = self._ledger.provider.datastore.get_unassigned_hit_ids(unit.task_run_id)
            unit.register_from_provider_data(hit, None)
            self._units[hit] = unit

    def _handed_in(self, hit: str, unit: Any) -> list[dict[str, Any]]:
        """The HIT's assignment, if it awaits a decision."""
        if unit.db_status in _LIVE or unit.get_status() != AssignmentState.COMPLETED:
            return []
        found = self._client.list_assignments_for_hit(HITId=hit, AssignmentStatuses=["Submitted"])
        return found["Assignments"]


def _confirm(hits: int, reward: float, balance: float) -> None:
    print(
        f"This launch posts at most {hits:,} HITs on MTurk, for ${hits * reward:,.2f} plus fees. "
        f"Your balance is ${balance:,.2f}."
    )
    with suppress(EOFError, KeyboardInterrupt):
        if input("Type yes to go on: ").strip().lower() == "yes":
            return
    raise CdgError("nothing was posted, since MTurk costs money; answer yes to launch")


@contextmanager
def _asking_mturk() -> Iterator[None]:
    try:
        yield
    except (BotoCoreError, ClientError) as error:
        raise CdgError(f"MTurk: {error}") from error
    except KeyError as error:
        if error.args != ("HIT",):  # how Mephisto fails when MTurk will not describe a HIT
            raise
        raise CdgError("MTurk: a HIT could not be looked up") from error


@contextmanager
def _warning(advice: str) -> Iterator[None]:
    try:
        with _asking_mturk():
            yield
    except CdgError as error:
        logging.warning(f"{error}; {advice}")
