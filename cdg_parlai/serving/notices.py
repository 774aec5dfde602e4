"""What a client is told when a part of its request goes unread."""

from cdg_parlai.core.queries import shortened
from cdg_parlai.engine.text.vocabulary import MAX_CHARACTERS_PER_TOKEN
from cdg_parlai.methods.fallback_method import FallbackMethod
from cdg_parlai.replying.speaker import Speaker

SYSTEM_IGNORED = "This model cannot follow a system message, so it was left out."
TURN_CUT = "The message is long, so only a part of it was read."


def reads_a_system_message(speaker: Speaker) -> bool:
    has_a_place = getattr(speaker.model.vocabulary, "system_frames", None) is not None
    return has_a_place and not _only_quotes(speaker)


def of_a_long_turn(speaker: Speaker, turn: str) -> list[str]:
    if _only_quotes(speaker):
        return [TURN_CUT] * (shortened(turn) != turn)
    most = speaker.settings.text_truncate
    tokens = speaker.model.vocabulary.transcript([turn[: (most + 1) * MAX_CHARACTERS_PER_TOKEN]])
    return [TURN_CUT] * (len(tokens) > most)


def _only_quotes(speaker: Speaker) -> bool:
    """Then the reader reads the turn, and the language model does not."""
    own = speaker.settings
    return isinstance(own, FallbackMethod) and (own.verdict, own.wording) == ("reader", "evidence")
