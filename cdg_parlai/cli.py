"""The `cdg-parlai` command, for what ParlAI's own has no verb for."""

import argparse
import sys
from importlib import import_module

_SCRIPTS = {
    "report": ("cdg_parlai.reporting.command", "Report"),
    "calibrate": ("cdg_parlai.evaluation.calibrate", "Calibrate"),
    "check": ("cdg_parlai.serving.check", "Check"),
    "crowd": ("cdg_parlai.crowdsourcing.command", "Crowd"),
    "serve": ("cdg_parlai.serving.command", "Serve"),
}


def main() -> None:
    parser = argparse.ArgumentParser("cdg-parlai", epilog="Each command has its own --help.")
    parser.add_argument("command", choices=[*_SCRIPTS, "experiment", "passages"])
    command, arguments = parser.parse_args(sys.argv[1:2]).command, sys.argv[2:]
    if command == "passages":  # it needs no model, and so need not wait for ParlAI to load
        import_module("cdg_parlai.retrieval.command").main(arguments)
        return
    with import_module("cdg_parlai.compat.opt_files").never_unpickling():
        if command == "experiment":
            import_module("cdg_parlai.experiments.command").main(arguments)
        else:
            module, script = _SCRIPTS[command]
            getattr(import_module(module), script)._run_args(arguments)
