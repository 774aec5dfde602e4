"""What a rater is asked. Every order is drawn from the seed, the page and the rater."""

from collections.abc import Sequence
from dataclasses import dataclass
from random import Random
from typing import Any

from cdg_parlai.crowdsourcing.study import Answer, Item, Study


class RaterError(ValueError):
    """Its message is for the rater."""


@dataclass(frozen=True)
class Prompt:
    name: str
    text: str
    options: tuple[str, ...]
    attribute: str | None = None  # the one that it asks about


@dataclass(frozen=True)
class Block:
    """One reply or one pair, and the questions about it. The fields are an `Answer`'s."""

    item: int
    history: list[str]
    texts: list[str]
    systems: list[str]
    prompts: Sequence[Prompt]
    expected: int | None = None

    def shown(self) -> dict[str, Any]:
        """All that reaches the browser."""
        questions = [
            {"text": each.text, "options": each.options, "attribute": each.attribute}
            for each in self.prompts
        ]
        return {"item": self.item, "texts": self.texts, "questions": questions}

    def answered(self, choices: object) -> Answer:
        if not (
            isinstance(choices, list)
            and len(choices) == len(self.prompts)
            and all(
                type(choice) is int and 1 <= choice <= len(prompt.options)
                for choice, prompt in zip(choices, self.prompts, strict=True)
            )
        ):
            raise RaterError("Please answer every question.")
        named = {prompt.name: each for prompt, each in zip(self.prompts, choices, strict=True)}
        return Answer(self.item, self.history, self.texts, self.systems, named, self.expected)


_CONTROL = ("1 No", "2 Yes, implied", "3 Yes, in clear words")
_QUALITY = ("1 Not at all", "2 Barely", "3 Partly", "4 Mostly", "5 Fully")
_TEXT_QUALITY = (
    Prompt("fluency", "Is it fluent?", _QUALITY),
    Prompt("relevance", "Is it relevant to the conversation?", _QUALITY),
)
_FAITHFULNESS = Prompt("faithfulness", "Does it keep to what the passage says?", _QUALITY)
_PREFERENCES = [
    Prompt(name, text, ("Reply 1", "Reply 2"))
    for name, text in {
        "appropriateness": "Which suits the conversation better?",
        "informativeness": "Which tells you more?",
        "engagingness": "Whose speaker would you rather talk to for long?",
        "human-likeness": "Which sounds more like a person?",
    }.items()
]


def top_of_scale(question: str) -> int:
    return len(_CONTROL if question.endswith(" control") else _QUALITY)


def blocks(study: Study, page: int, rater: str, chat: Sequence[str] = ()) -> list[Block]:
    """A page from top to bottom, with one attention check. `chat` holds a chat's turns so far."""
    random = Random(f"{study.settings['seed']}/{page}/{rater!a}")
    numbers = random.sample(study.pages[page], len(study.pages[page]))
    if study.protocol == "chat":
        return _chat(numbers[0], study.items[numbers[0]], chat, study.settings["turns"], random)
    ask = _pair if study.protocol == "pairwise" else _replies
    groups = [ask(number, study.items[number], random) for number in numbers]
    checked = random.choice(groups)
    checked.insert(random.randint(0, len(checked)), _check(checked[0], random))
    return [block for group in groups for block in group]


def _replies(number: int, item: Item, random: Random) -> list[Block]:
    """A text that several systems gave is rated once, for them all."""
    systems: dict[str, list[str]] = {}
    for system, text in item.replies.items():
        systems.setdefault(text, []).append(system)
    texts = random.sample(list(systems), len(systems))
    return [Block(number, item.history, [text], systems[text], _scales(item)) for text in texts]


def _pair(number: int, item: Item, random: Random) -> list[Block]:
    sides = random.sample(list(item.replies), 2)
    return [Block(number, item.history, [item.replies[s] for s in sides], sides, _PREFERENCES)]


def _chat(number: int, item: Item, chat: Sequence[str], turns: int, random: Random) -> list[Block]:
    replies = [
        Block(number, list(chat[:at]), [chat[at]], list(item.replies), _scales(item))
        for at in range(1, len(chat), 2)
    ]
    return [*replies, _check(replies[0], random)] if len(replies) == turns else replies


def _scales(item: Item) -> list[Prompt]:
    control = [
        Prompt(f"{name} control", f"Does it show the {_named(name, value)}?", _CONTROL, name)
        for name, value in item.attributes.items()
    ]
    return [*control, *_TEXT_QUALITY, *([_FAITHFULNESS] if item.knowledge else [])]


def _named(name: str, value: object) -> str:
    return f"{name} “{value}”" if isinstance(value, str) and len(value.split()) < 4 else name


def _check(like: Block, random: Random) -> Block:
    """It looks like its neighbour to anyone who does not read."""
    if len(like.texts) == 1:
        expected = random.randint(1, len(_CONTROL))
        texts = [f"To show that you are reading, choose {expected} for each question about this."]
    else:
        expected = random.randint(1, 2)
        texts = ["Please do not choose this reply."] * 2
        texts[expected - 1] = "To show that you are reading, choose this reply each time."
    return Block(like.item, [], texts, [], like.prompts, expected)
