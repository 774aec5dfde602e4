"""Fits --label-truncate to the training data, and says how much is cut all the same."""

from collections.abc import Callable, Iterable, Sized

from parlai.utils import logging

from cdg_parlai.compat.survey import Survey
from cdg_parlai.methods.grounded import Grounded, GroundedMethod
from cdg_parlai.methods.method import Method, Model

MOST_REPLY_TOKENS = 256  # unless asked for: one stray row should not let every reply run on


def fitted_limit(settings: Method, model: Model, survey: Survey, may_grow: bool) -> int:
    limit, room = settings.label_truncate, settings.reply_room(model)
    found = _lengths(survey.replies, model.reply_tokens, min(limit, room))
    if may_grow and found:
        limit = max(limit, min(max(found), room, MOST_REPLY_TOKENS))
    _warn_of_cuts(found, min(limit, room), "replies", "--label-truncate")
    if isinstance(settings, GroundedMethod) and isinstance(model, Grounded):
        budget = settings.knowledge_truncate
        found = _lengths(survey.passages, model.vocabulary.encode_turn, budget)
        _warn_of_cuts(found, budget, "passages", "--knowledge-truncate")
    return limit


def _lengths(texts: Iterable[str], encode: Callable[[str], Sized], least: int) -> list[int]:
    """In tokens. A text too short to reach `least` is not worth encoding, and counts as that."""
    return [
        len(encode(text)) if len(text.encode(errors="replace")) > least - 4 else least
        for text in texts
    ]


def _warn_of_cuts(found: list[int], limit: int, what: str, flag: str) -> None:
    if cut := sum(length > limit for length in found):
        logging.warning(
            f"{cut:,} of {len(found):,} training {what} are cut to {limit} tokens, and the longest "
            f"has {max(found):,}; see {flag}"
        )
