"""A request as the tokens that a model reads."""

import logging
from functools import cache

from cdg_parlai.core.exchange import Request
from cdg_parlai.core.small_talk import is_small_talk
from cdg_parlai.engine.text.vocabulary import MAX_CHARACTERS_PER_TOKEN, Vocabulary
from cdg_parlai.methods.generator import Turn
from cdg_parlai.methods.grounded import GroundedMethod


def transcript(
    vocabulary: Vocabulary, history: tuple[str, ...] | list[str], budget: int
) -> list[int]:
    """The history's tokens. What could never come within `budget` of its end may be left out."""
    most = budget * MAX_CHARACTERS_PER_TOKEN
    return vocabulary.transcript([turn[-most:] for turn in history[-budget:]])


def steered_turn(vocabulary: Vocabulary, request: Request, budget: int) -> Turn:
    history = transcript(vocabulary, request.history, budget)[-budget:]
    return Turn(history, attributes=dict(request.attributes))


def grounded_turn(vocabulary: Vocabulary, request: Request, settings: GroundedMethod) -> Turn:
    """On the request's own knowledge, or else on its best evidence."""
    budget = settings.knowledge_truncate
    text = request.evidence[0].passage.knowledge if request.evidence else request.knowledge or ""
    passage = vocabulary.encode_turn(text[: budget * MAX_CHARACTERS_PER_TOKEN])
    if len(passage) > budget:
        _warn_once(f"a passage is cut to its first {budget} tokens; see --knowledge-truncate")
    return Turn(
        steered_turn(vocabulary, request, settings.text_truncate).history,
        knowledge=tuple(passage[:budget]),
        is_small_talk=is_small_talk(request.history[-1]),
    )


@cache
def _warn_once(notice: str) -> None:
    logging.getLogger(__name__).warning(notice)
