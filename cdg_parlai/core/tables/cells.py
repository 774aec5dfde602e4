"""What people mean by a cell."""

from cdg_parlai.core.errors import CdgError

_TRUTH = dict.fromkeys(("true", "yes", "y", "1", "1.0"), True)
_TRUTH |= dict.fromkeys(("false", "no", "n", "0", "0.0"), False)


def yes_or_no(column: str, cell: str) -> bool | None:
    """None for an empty cell."""
    if (text := cell.lower()) and text not in _TRUTH:
        raise CdgError(f'"{column}" is "{text}"; it should be yes or no')
    return _TRUTH.get(text)
