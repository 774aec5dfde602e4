"""Files of replies, and studies of them. All ratings in the tests are scripted."""

import json
from pathlib import Path

from cdg_parlai.crowdsourcing import command, forms
from cdg_parlai.crowdsourcing.design import design
from cdg_parlai.crowdsourcing.desk import Call

MARKUP = "<img src=x onerror=document.body.remove()><b>bold</b>"
SYSTEMS = ["alpha_system.jsonl", "beta_system.jsonl"]


def write_replies(name, word, count=4, **fields):
    rows = [
        {
            "history": ["Hello.", f"Tell me thing {number}."],
            "attributes": {"emotion": "happiness"},
            "response": f"{word} {number}",
        }
        | fields
        for number in range(count)
    ]
    Path(name).write_text("".join(json.dumps(row) + "\n" for row in rows))
    return rows


def write_systems(count=4, **fields):
    write_replies(SYSTEMS[0], f"=good {MARKUP}", count, **fields)
    write_replies(SYSTEMS[1], "poor", count, **fields)


def designed(protocol, *flags, systems=SYSTEMS):
    opt = command.Crowd.setup_args().parse_args([protocol, "--replies", *systems, *flags])
    settings = {key: opt[key] for key in ("protocol", "seed", "turns", "raters", "failed_share")}
    study = design(opt, settings, {})
    study.save()
    return study


def preferred(texts):
    """The option that a scripted rater takes: what a check asks for, or else the good reply."""
    if len(texts) == 2:
        return 1 + ("good" in texts[1] or "reading" in texts[1])
    if "reading" in texts[0]:
        return int(next(letter for letter in texts[0] if letter.isdigit()))
    return 3 if "good" in texts[0] else 1


def carelessly(texts):
    return 1 + preferred(texts) % 2


def ticks_for(page, choose=preferred):
    """An answer to every question of a page, as the desk shows it."""
    return {
        f"{at}/{number}": choose(block["texts"])
        for at, block in enumerate(page["blocks"])
        for number in range(len(block["questions"]))
    }


def send_page(desk, rater, choose=preferred, task=""):
    page = desk.open(Call(rater, task))["page"]
    return desk.submit(Call(rater, task, page["number"], ticks_for(page, choose)))


def rate(study, rater, choose=lambda block: preferred(block.texts)):
    for page in range(len(study.pages)):
        blocks = forms.blocks(study, page, rater)
        study.record(page, rater, [b.answered([choose(b) for _ in b.prompts]) for b in blocks])
