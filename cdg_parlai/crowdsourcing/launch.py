"""Runs a study until it is over or is stopped."""

import signal
import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import requests
from omegaconf import DictConfig, OmegaConf
from parlai.utils import logging
from tqdm import tqdm

from cdg_parlai.core.digests import digest
from cdg_parlai.crowdsourcing import router
from cdg_parlai.crowdsourcing.config import is_on_mturk
from cdg_parlai.crowdsourcing.crowds import Crowd, LinkCrowd
from cdg_parlai.crowdsourcing.desk import MOST_CHARACTERS, Desk
from cdg_parlai.crowdsourcing.ledger import Ledger
from cdg_parlai.crowdsourcing.mturk import MTurkCrowd
from cdg_parlai.crowdsourcing.roster import Roster, Rules
from cdg_parlai.crowdsourcing.study import Study
from cdg_parlai.reporting.models import Model

_TICK_SECONDS = 0.2
_BEATS = 4  # a tab's signs of life within `absence_seconds`


def run(study: Study, models: Mapping[str, Model], config: DictConfig) -> None:
    task, is_paid = config.mephisto.task, is_on_mturk(config)
    code = "" if is_paid else config.completion_code
    idle, most = task.assignment_duration_in_seconds, task.maximum_units_per_worker
    roster = Roster(study, Rules(config.absence_seconds, idle, most, code))
    desk, ledger = Desk(roster, models), Ledger(study.folder, config.mephisto)
    crowd = MTurkCrowd(ledger, study, config) if is_paid else LinkCrowd(ledger, desk.progress())
    try:
        if roster.missing or (code and roster.unthanked()):
            _serve(study, desk, crowd, config)
    finally:
        crowd.dismiss(desk.progress())
    if code and (names := roster.unthanked()):
        print(f"These raters sent pages, but have not seen the code: {', '.join(names)}")


def _serve(study: Study, desk: Desk, crowd: Crowd, config: DictConfig) -> None:
    public_url, welcome = study.settings["public_url"], _welcome(study, crowd, config)
    app = router.create_app(desk, welcome, public_url, crowd.knows)
    with router.listen(study.settings["port"]) as listener, router.serving(app, listener):
        own_url = f"http://{router.HOST}:{listener.getsockname()[1]}/"
        if public_url:
            _check_proxy(public_url, own_url, welcome["study"])
        crowd.prepare(desk.progress())
        with _stopping_on_signals() as stop:
            crowd.invite(public_url or own_url, desk.progress())
            _watch(study, desk, crowd, config, stop)


def _watch(
    study: Study, desk: Desk, crowd: Crowd, config: DictConfig, stop: threading.Event
) -> None:
    total, before = study.settings["raters"] * len(study.pages), desk.progress()
    last_needed = last_rated = time.monotonic()
    with tqdm(desc="rated", total=total, initial=total - before.missing, unit="page") as bar:
        while not stop.is_set():
            time.sleep(_TICK_SECONDS)
            now, progress = time.monotonic(), desk.progress()
            if crowd.tend(progress) and not progress.is_over:
                last_needed = now
            if len(progress.submissions) > len(before.submissions):
                last_rated = now
                bar.update(before.missing - progress.missing)
            if before.missing and not progress.missing:
                bar.write(
                    "Every page is in. The study closes when its raters are done, or at Ctrl-C."
                )
            before = progress
            is_deserted = now - last_rated > config.mephisto.task.no_submission_patience
            if is_deserted or now - last_needed > config.closing_seconds:
                return


@contextmanager
def _stopping_on_signals() -> Iterator[threading.Event]:
    """They end a study between two steps, so that no HIT is posted and then forgotten."""
    is_main = threading.current_thread() is threading.main_thread()
    numbers = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP) if is_main else ()
    before, stop = {number: signal.getsignal(number) for number in numbers}, threading.Event()

    def restore() -> None:
        for number, handler in before.items():
            signal.signal(number, handler)

    def handle(*_: object) -> None:
        restore()  # a second Ctrl-C waits for nothing
        stop.set()

    for number in numbers:
        if before[number] != signal.SIG_IGN:  # as it is under nohup
            signal.signal(number, handle)
    try:
        yield stop
    finally:
        restore()


def _check_proxy(public_url: str, own_url: str, study: str) -> None:
    """Only a warning, since some networks cannot reach their own public address."""
    problem: object = "something else answers there"
    try:
        answer = requests.get(f"{public_url}welcome", timeout=10)
        answer.raise_for_status()
        if study in answer.text:
            return
    except requests.RequestException as error:
        problem = error
    logging.warning(f"--public-url {public_url} should lead to {own_url}, but does not: {problem}")


def _welcome(study: Study, crowd: Crowd, config: DictConfig) -> dict[str, Any]:
    return {
        "study": digest([study.folder.resolve(), study.settings["seed"], study.pages, study.items]),
        "title": config.mephisto.task.task_title,
        "instructions": list(config.instructions),
        "examples": OmegaConf.to_container(config.examples, resolve=True),
        "isChat": study.protocol == "chat",
        "handInUrl": crowd.hand_in_url,
        "beatSeconds": config.absence_seconds / _BEATS,
        "mostCharacters": MOST_CHARACTERS,
    }
