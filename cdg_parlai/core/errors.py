"""The error for input that the user can put right."""

import sys
from types import TracebackType


class CdgError(ValueError):
    """Says what is wrong, where, and what would be right."""


_print_traceback = sys.excepthook


def _print_uncaught(
    kind: type[BaseException], error: BaseException, traceback: TracebackType | None
) -> None:
    # The `parlai` command catches nothing, and a traceback would bury the message.
    if isinstance(error, CdgError):
        print(f"error: {error}", file=sys.stderr)
    else:
        _print_traceback(kind, error, traceback)


sys.excepthook = _print_uncaught
