"""Shows the warnings of the parts that know nothing of ParlAI in ParlAI's own log."""

import logging
from importlib import import_module


class _ToParlai(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        import_module("parlai.utils.logging").warning(record.getMessage())


def forward() -> None:
    ours = logging.getLogger("cdg_parlai")
    ours.handlers, ours.propagate = [_ToParlai()], False
