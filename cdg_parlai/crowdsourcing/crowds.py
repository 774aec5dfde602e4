"""Where a study's raters come from. Those of a lab or of Prolific come by a link."""

from typing import Protocol

from cdg_parlai.crowdsourcing.desk import Progress
from cdg_parlai.crowdsourcing.ledger import Ledger

_PROLIFIC_QUERY = "?worker_id={{%PROLIFIC_PID%}}&assignment_id={{%SESSION_ID%}}"


class Crowd(Protocol):
    hand_in_url: str  # where a browser hands a finished task in, if the crowd has tasks

    def knows(self, task: str) -> bool:
        """The router's thread asks this."""

    def prepare(self, progress: Progress) -> None:
        """It may ask the researcher a question."""

    def invite(self, url: str, progress: Progress) -> None:
        """Called once the pages are being served."""

    def tend(self, progress: Progress) -> bool:
        """Called several times a second. Whether more raters can still come."""

    def dismiss(self, progress: Progress) -> None:
        """Called at the end of every launch, even one that had nothing to collect."""


class LinkCrowd:
    hand_in_url = ""

    def __init__(self, ledger: Ledger, progress: Progress) -> None:
        self._ledger, self._entered = ledger, len(progress.submissions)

    def knows(self, task: str) -> bool:
        return not task

    def prepare(self, progress: Progress) -> None:
        """A link costs nothing."""

    def invite(self, url: str, progress: Progress) -> None:
        if url.startswith("https:"):
            print(f"The address for Prolific is {url}{_PROLIFIC_QUERY}")
        print(f"Raters go to {url}", flush=True)

    def tend(self, progress: Progress) -> bool:
        for submission in progress.submissions[self._entered :]:
            self._ledger.enter(self._ledger.new_unit(), submission)
            self._entered += 1
        return True

    def dismiss(self, progress: Progress) -> None:
        self.tend(progress)
