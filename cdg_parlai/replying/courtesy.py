"""What a bot may say that states no fact: its set replies, and the remarks that it may add."""

import re
from collections.abc import Mapping, Sequence

REFUSAL = "Sorry, I don't know the answer to that."

_EITHER = (
    *("Oh dear.", "Wow!", "I'm so sorry.", "Sorry for the trouble.", "Thank you for asking."),
    *("Have a lovely day!", "Is there anything else?", "Please let us know if you need more help."),
)
# What a style model may close an answer with, and a refusal.
CLOSINGS = {
    True: (*_EITHER, "How wonderful!", "What a surprise!", "Glad to help!", "I hope this helps."),
    False: (*_EITHER, "What a pity.", "How annoying!", "I wish I could help."),
}

_SMALL_TALK = {
    r"bye|see you|take care|good night|have a|(nice|good|great) (talk|chat)": "Goodbye!",
    r"thank|thx|cheers": "You're welcome!",
    r"\b(hi+|hello+|hey+|hai|howdy|greetings|good \w+|hows?|there)\b": (
        "Hello! What would you like to know?"
    ),
}
# A list of what is allowed, since no list could name every way to state a fact.
_VERY = "((so|very|really|terribly|truly|awfully|quite) )*"
_ANYWHERE = f"""
    oh( dear)?|ah|wow|well|gosh|my goodness|dear me|(hello|hi|hey)( there)?|i (see|understand)
    |(thanks|thank you)( so much| very much)?
        ( for (asking|your (question|message|patience)|reaching out|getting in touch))?
    |(thats |what )?(a )?(good|great) question
    |((im|i am|were|we are) )?{_VERY}sorry
        ( about (that|this)| for (that|the (trouble|inconvenience))| to hear that)?
    |(please )?let (me|us) know if you (have|need)
        ( any( other| more| further)? questions| anything else| more help)
    |(is there )?anything else( i can (help you with|help with|do for you)| youd like to know)?
    |have a (good|great|nice|lovely|wonderful) day|good luck|take care
"""
_AFTER_AN_ANSWER = f"""
    (i )?hope (this|that) helps|youre welcome|my pleasure|what a surprise
    |((im|i am) )?{_VERY}(glad|happy)( to help| i could help| you asked| to hear that)?
    |(thats |that is |how )?{_VERY}(great|wonderful|amazing|interesting|surprising)
"""
_AFTER_A_REFUSAL = """
    (thats |that is )?((what )?a (pity|shame)|too bad)|how (annoying|embarrassing|sad)
    |i wish i (could help|knew)( you)?|(im afraid )?i (cant|cannot) help( you)?( with that)?
"""


def _phrases(*groups: str) -> re.Pattern[str]:
    choices = "|".join(re.sub(r"\n *", "", group) for group in groups)
    return re.compile(rf"(?:(?:{choices}) )+")


_REMARKS = {
    True: _phrases(_ANYWHERE, _AFTER_AN_ANSWER),
    False: _phrases(_ANYWHERE, _AFTER_A_REFUSAL),
}
_MOST_WORDS = 20


def is_remark(sentence: str, is_answer: bool) -> bool:
    """Whether it only shows manners or feeling, of a kind that fits an answer or a refusal."""
    words = re.findall(r"\w+", re.sub("['’]", "", sentence.lower()))
    return len(words) <= _MOST_WORDS and bool(_REMARKS[is_answer].fullmatch(" ".join([*words, ""])))


def small_talk_reply(turn: str) -> str:
    replies = (reply for pattern, reply in _SMALL_TALK.items() if re.search(pattern, turn.lower()))
    return next(replies, "Is there anything else you would like to know?")


def refusal(related: Sequence[Mapping[str, str]]) -> str:
    links = [f"- {each['title']} ({each['url'] or each['file']})" for each in related]
    return "\n".join([f"{REFUSAL} You could try:", *links]) if links else REFUSAL
