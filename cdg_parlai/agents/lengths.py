"""Fits --label-truncate to the training data, and says how much is cut all the same."""

from collections.abc import Callable, Iterable, Sized

from parlai.utils import logging

MOST_REPLY_TOKENS = 256  # unless asked for: one stray row should not let every reply run on


def lengths(texts: Iterable[str], encode: Callable[[str], Sized], least: int) -> list[int]:
    """In tokens. A text too short to reach `least` is not worth encoding, and counts as that."""
    return [len(encode(text)) if len(text.encode()) > least - 4 else least for text in texts]


def warn_of_cuts(found: list[int], limit: int, what: str, flag: str) -> None:
    if cut := sum(length > limit for length in found):
        logging.warning(
            f"{cut:,} of {len(found):,} training {what} are cut to {limit} tokens, and the longest "
            f"has {max(found):,}; see {flag}"
        )
