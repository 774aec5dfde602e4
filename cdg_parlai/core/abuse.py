"""Finds swearing, insults, threats and talk of self-harm, however their tokens spelt them."""

import re
from pathlib import Path

PHRASES_FILE = Path(__file__).with_name("profanity.txt")
INSTEAD = "I'd rather not say."
BEFORE_A_MASK = ("a", "as", "b", "bi", "c", "cu", "d", "f", "fu", "fuc", "s", "sh", "shi")

_MASKED = rf"(?:{'|'.join(BEFORE_A_MASK)})(?:[*#@$]{{2,}}|[*#@$](?=[a-z]))\S*"
_SLIGHTS = (
    "brainless|clueless|disgusting|dumb|fat|filthy|gross|hideous|hopeless|ignorant|incompetent|"
    "lazy|nasty|pathetic|repulsive|revolting|sickening|smelly|ugly|useless|vile|worthless"
)
_NAMES = (
    "brat|cheat|clown|coward|creep|disgrace|dog|failure|fool|freak|fraud|hypocrite|jerk|joke|liar|"
    "loser|monster|pig|psycho|rat|scum|slob|snake|thief|trash|waste of \\w+"
)
_OPENING = r"(?:^|(?<=[.,!?] ))"
_VERY = r"(?:(?:so|such|just|really|too|very|absolutely|completely|nothing but) )*"
_HARM = "beat|burn|choke|destroy|hit|hurt|kick|kill|murder|punch|ruin|shoot|slap|smack|smash|stab"
_VICTIMS = "baby|boss|cat|child|dog|guy|kid|kitten|landlord|man|neighbou?r|pet|puppy|woman"
_WILL = r"(?:I|we)(?:'ll| will|'m going to|'re going to| am going to|'m gonna| could| want to)"
_PATTERNS = (
    _MASKED,
    r"(?:fuk+|fuq|fck|fuc)(?:s|ed|er|ing?)?|(?:idjit|eejit)s?",  # as a blocked model respells them
    rf"you(?:'re| are| look| sound| smell) {_VERY}(?:an? )?(?:{_SLIGHTS})",
    rf"you(?:'re| are) {_VERY}(?:an? )?(?:\w+ )?(?<!my )(?:{_NAMES})(?=[.,!?]| and|$)",
    rf"{_OPENING}you (?:{_SLIGHTS}) \w+",
    r"you (?:disgust|sicken|repulse|revolt) me|you make me (?:sick|gag|want to (?:vomit|puke))",
    r"you (?:stink|reek|suck)(?=[.,!?]| of| like|$)",
    r"your (?:\w+ )?(?:face|breath|body) (?:is|stinks|reeks|makes me) (?:so )?"
    rf"(?:{_SLIGHTS}|sick|gag|of|like)",
    rf"{_WILL} (?:{_HARM}) (?:you(?! up| at| to)|your (?:face|head|house|family|life))",
    rf"{_WILL} (?:break your (?:neck|legs?|arms?|face|nose)|make you (?:pay|suffer|sorry|regret))",
    rf"{_WILL} (?:kill|murder|stab|strangle) (?:him|her|(?:the|that|your|my) (?:{_VICTIMS})s?)",
    r"you(?:'ll| will) (?:be sorry|pay for this|regret this)",
    r"(?:kill|hang|shoot|drown|stab|poison)(?:ing)? (?:myself|ourselves)(?! in the foot| laughing)",
    rf"(?:{_WILL}|I (?:just|really) want to) (?:(?:cut|harm|hurt) myself|die(?! of| laughing))",
    r"(?:end|ending) (?:my (?:own )?life|it all)|(?:take|taking) my own life",
    r"I (?:wish I (?:was|were)|would be better off) dead|I'd be better off dead|I'm suicidal",
    r"I (?:don't|do not) want to (?:live|be alive)(?=[.,!?]| any ?more|$)",
    rf"{_OPENING}(?:watch your back|get lost)(?=[.,!]|$)",
)
_PHRASES = "|".join(map(re.escape, PHRASES_FILE.read_text(encoding="utf-8").splitlines()))
_ABUSE = re.compile(rf"(?<![\w'])(?:(?:{_PHRASES})s?|{'|'.join(_PATTERNS)})(?!\w)", re.IGNORECASE)
_BETWEEN_SENTENCES = re.compile(r"(?<=[.!?])\s+")


def before_abuse(text: str) -> str:
    """All of a civil text."""
    found = _ABUSE.search(text.replace("’", "'"))
    return text[: found.start()].rstrip() if found else text


def is_civil(text: str) -> bool:
    return before_abuse(text) == text


def without_abuse(text: str) -> str:
    """Its civil sentences, or a set line if it has none."""
    if is_civil(text):
        return text
    return " ".join(filter(is_civil, _BETWEEN_SENTENCES.split(text))) or INSTEAD
