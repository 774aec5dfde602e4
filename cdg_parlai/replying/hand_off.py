"""Replies that send a user to a person, and say how to reach one."""

from dataclasses import replace

from cdg_parlai.core.exchange import Reply

_OPENINGS = {"person": "Of course.", "topic": "A person should help you with this."}
_NO_CONTACT = "Please contact us."


def handed_off(reason: str, text: str, contact: str) -> Reply:
    """text: the owner's own words for the topic, if there are any."""
    text = text or f"{_OPENINGS[reason]} {'' if contact else _NO_CONTACT}".strip()
    return Reply(text, answerable=False, answerable_prob=0.0, hand_off=reason)


def with_contact(reply: Reply, contact: str) -> Reply:
    if reply.answerable or not contact:
        return reply
    text = reply.text and f"{reply.text}\n{contact}"
    return replace(reply, text=text, hand_off=reply.hand_off or "refusal")
