"""The `cdg-parlai` command, for what ParlAI's own has no verb for."""

import argparse
import sys
from importlib import import_module

from cdg_parlai.compat.opt_files import never_unpickling

_COMMANDS = {
    "report": ("cdg_parlai.reporting.command", "Report"),
    "calibrate": ("cdg_parlai.evaluation.calibrate", "Calibrate"),
    "crowd": ("cdg_parlai.crowdsourcing.command", "Crowd"),
    "serve": ("cdg_parlai.serving.command", "Serve"),
}


def main() -> None:
    parser = argparse.ArgumentParser("cdg-parlai", epilog="Each command has its own --help.")
    parser.add_argument("command", choices=_COMMANDS)
    module, script = _COMMANDS[parser.parse_args(sys.argv[1:2]).command]
    with never_unpickling():
        getattr(import_module(module), script)._run_args(sys.argv[2:])
