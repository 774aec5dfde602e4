"""Tells turns that need no knowledge: greetings, thanks, goodbyes and nods."""

import re

_PHRASES = re.compile(
    r"""\b(
        (hi+|hello+|hey+|hai|howdy|greetings)(\ there|\ again|\ friend)?
        | good\ (morning|afternoon|evening|night|day|luck)
        | how\ (are|r)\ (you|u)(\ doing)?(\ today|\ tonight)? | hows\ it\ going | whats\ up
        | (im|i\ am)\ (doing\ )?(good|fine|well|great|here) | and\ you
        | (are\ )?you\ (still\ )?there
        | (thanks|thank\ you|thx)(\ so\ much|\ very\ much|\ a\ lot)?
            (\ for\ (the|your)\ (help|chat|time|info)|\ for\ chatting)?
        | (youre|you\ are)\ welcome | no\ problem | sorry | cheers
        | (good\ ?)?bye | see\ you(\ later|\ soon)? | take\ care | you\ too
        | have\ a\ (good|great|nice)\ (day|night|one|evening|weekend)
        | (it\ was\ )?(nice|good|great)\ (talking|chatting|to\ meet|to\ talk|to\ chat)
            (\ to|\ with)?\ you
        | ((that\ )?sounds\ |thats\ |very\ )?(good|great|nice|cool|awesome|interesting|true)
        | i\ (agree|see) | me\ too | same(\ here)? | for\ sure | of\ course | got\ it
        | ok(ay)? | alright | yes | yeah? | ya | yep | yup | no | nope | sure | right | really
        | agreed | exactly | definitely | absolutely | indeed | oh+ | ah+ | wow | lol | (ha)+ | hm+
    )\b""",
    re.VERBOSE,
)


def is_small_talk(turn: str) -> bool:
    words = re.findall(r"\w+", re.sub("['’]", "", turn.lower()))
    return not _PHRASES.sub("", " ".join(words)).strip()
