"""An experiment's commands, run in the test's own process."""

from contextlib import redirect_stdout

from parlai.scripts.train_model import TrainModel

from cdg_parlai import CdgError
from cdg_parlai.reporting.command import Report

SCRIPTS = {"train_model": TrainModel, "report": Report}


def call(command, stdout, stderr):
    """As `subprocess.call`."""
    try:
        with redirect_stdout(stdout):
            SCRIPTS[command[1]].main(*command[2:])
    except CdgError as error:
        print(f"error: {error}", file=stderr)
        return 1
    return 0
