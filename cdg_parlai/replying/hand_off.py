"""Telling a request for a person, and closing a reply with the way to reach one."""

import re
from dataclasses import replace

from cdg_parlai.core.exchange import Reply

_OPENINGS = {"person": "Of course.", "topic": "A person should help you with this."}
_NO_CONTACT = "Please contact us."

_REAL = "(?:real|live|actual|living)"
_WHICH = rf"(?:(?:an?|the|your|one of (?:your|the)|{_REAL}|duty|support|customer \w+) )*"
_HUMAN = r"(?:human(?: being)?|agent|operator|rep|representative|advis[eo]r|receptionist)"
_ANYONE = (
    rf"{_WHICH}(?:{_HUMAN}|person|people|manager|supervisor|employee|staff|team|member of \w+"
    r"|some?(?:one|body)|any(?:one|body)|support|customer (?:service|care))"
)
_FORWARD = "(?:put|transfer|connect|pass|hand|escalate)"
_NOT_A_RULE = "(?<!should i )(?<!must i )(?<!i have to )(?<!do i need to )"
_WAYS_TO_ASK = (
    rf"^(?:please )?{_ANYONE}(?: please| pls| plz| now)?$",
    rf"{_NOT_A_RULE}(?:talk|speak|chat|discuss \w+) (?:to|with) {_ANYONE}",
    rf"{_FORWARD} (?:me|this)(?: \w+){{0,2}} (?:to|with) {_ANYONE}",
    rf"(?:get|give|fetch|find) me {_ANYONE}",
    rf"(?:want|(?<!do i )need|prefer|id like|reach) {_WHICH}(?:{_HUMAN}|member of (?:your|staff))",
    rf"{_REAL} (?:person|human|agent|employee)",
    r"(?:some|any)(?:one|body) .{0,40}(?:(?:chat|talk|speak) (?:to|with) me|join this chat|robot)",
)
_REQUEST = re.compile(rf"\b(?:{'|'.join(_WAYS_TO_ASK)})(?: |$)")


def asks_for_a_person(turn: str) -> bool:
    words = re.findall(r"\w+(?:-\w+)*", re.sub("['’]", "", turn.lower()))
    return bool(_REQUEST.search(" ".join(words)))


def handed_off(reason: str, text: str, contact: str) -> Reply:
    """text: the owner's own words for the topic, if there are any."""
    text = text or f"{_OPENINGS[reason]} {'' if contact else _NO_CONTACT}".strip()
    return Reply(text, answerable=False, answerable_prob=0.0, hand_off=reason)


def with_contact(reply: Reply, contact: str) -> Reply:
    if reply.answerable or not contact:
        return reply
    text = reply.text and f"{reply.text}\n{contact}"
    return replace(reply, text=text, hand_off=reply.hand_off or "refusal")
