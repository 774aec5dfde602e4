"""DailyDialog-CG: replies labelled with an emotion and an act, split by their combination."""

import json
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise
from pathlib import Path

from cdg_parlai.core.attributes import Schema, parse_attributes
from cdg_parlai.core.errors import CdgError
from cdg_parlai.tasks import written_replies
from cdg_parlai.tasks.corpus import damaged, fetch, read_lines
from cdg_parlai.tasks.examples import (
    Example,
    Folds,
    hold_out,
    letters,
    shuffled,
    split_by_conversation,
)
from cdg_parlai.tasks.spacing import as_typed

SPLITS = ("clean", "paper", "search", "judge", "neutral", "holdout", "few_shot")
NEUTRAL = "neutral"

# A reconstruction: the paper gives its test set's size, but not its combinations.
TEST_COMBINATIONS = {
    ("anger", "commissive"),
    ("disgust", "directive"),
    ("fear", "question"),
    ("happiness", "question"),
    ("sadness", "directive"),
    ("surprise", "inform"),
}
# They stand in for unseen combinations while a recipe is chosen.
SEARCH_COMBINATIONS = {("anger", "question"), ("sadness", "commissive"), ("surprise", "directive")}
# Six is the fewest that cover every value.
FEW_SHOT_COMBINATIONS = {
    ("anger", "directive"),
    ("disgust", "inform"),
    ("fear", "inform"),
    ("happiness", "inform"),
    ("sadness", "commissive"),
    ("surprise", "question"),
}
_VALIDATION_SHARE = 0.1
_TELLING_LETTERS = 60  # two dialogues share an exchange this long only if one is a copy


@dataclass(frozen=True)
class Dialogue:
    exchanges: list[str]  # each pair of neighbouring turns, as letters
    replies: list[Example]

    @property
    def examples(self) -> list[Example]:
        return [each for each in self.replies if each.attributes["emotion"] != NEUTRAL]


def load(datapath: str, split: str, holdout: str) -> Folds:
    return _split(_dialogues(datapath), split, holdout)


def written(datapath: str, folds: Folds) -> list[Example]:
    """The model-written replies that training on `folds` may see."""
    replies = (reply for dialogue in _dialogues(datapath) for reply in dialogue.replies)
    return list(written_replies.for_training(folds, replies))


def _dialogues(datapath: str) -> list[Dialogue]:
    names = ("train.json", "valid.json", "test.json")
    return _read(tuple(fetch("dailydialog", datapath, "dailydialog", names)))


def _split(dialogues: Sequence[Dialogue], split: str, holdout: str) -> Folds:
    examples = [example for dialogue in dialogues for example in dialogue.examples]
    if split == "paper":
        return _paper_split(examples)
    if split == "judge":
        return split_by_conversation(examples)
    if split == "few_shot":
        return _clean_split(dialogues, {e.combination for e in examples} - FEW_SHOT_COMBINATIONS)
    if split == "holdout":
        return _clean_split(dialogues, {_named_combination(holdout, examples)})
    clean = _clean_split(dialogues, TEST_COMBINATIONS)
    if split == "neutral":
        return _neutral_split(dialogues, clean)
    return _search_split(clean) if split == "search" else clean


def exchange(before: str, reply: str) -> str:
    return f"{letters(before)}/{letters(reply)}"


def _paper_split(examples: Sequence[Example]) -> Folds:
    seen = shuffled(example for example in examples if example.combination not in TEST_COMBINATIONS)
    count = len(seen) - int(len(seen) * (1 - _VALIDATION_SHARE))
    test = [example for example in examples if example.combination in TEST_COMBINATIONS]
    return {"train": seen[count:], "valid": seen[:count], "test": test}


def _clean_split(dialogues: Sequence[Dialogue], unseen: Collection[object]) -> Folds:
    """Keep out of training every dialogue that holds a test exchange, and its copies."""
    test = [e for dialogue in dialogues for e in dialogue.examples if e.combination in unseen]
    tested = {exchange(example.history[-1], example.response) for example in test}
    conversations = {example.conversation for example in test}
    rest = [
        example
        for dialogue in dialogues
        if tested.isdisjoint(dialogue.exchanges)
        for example in dialogue.examples
        if example.conversation not in conversations
    ]
    train, valid = hold_out(rest, _VALIDATION_SHARE)
    return {"train": train, "valid": valid, "test": test}


def _search_split(clean: Folds) -> Folds:
    """The clean split without its test set, and with three more combinations held out."""
    held = [example for example in clean["train"] if example.combination in SEARCH_COMBINATIONS]
    train = [each for each in clean["train"] if each.combination not in SEARCH_COMBINATIONS]
    return {"train": train, "valid": clean["valid"], "test": held}


def _neutral_split(dialogues: Sequence[Dialogue], clean: Folds) -> Folds:
    """All that is said in the clean split's dialogues, with an emotion or without.

    Training has no text that it would score as a gold reply, even from another dialogue.
    """
    folds: Folds = {fold: [] for fold in clean}
    fold_of = {example.conversation: fold for fold in clean for example in clean[fold]}
    scored = {letters(example.response) for example in clean["valid"] + clean["test"]}
    for reply in (reply for dialogue in dialogues for reply in dialogue.replies):
        fold = fold_of.get(reply.conversation)
        if fold and (fold != "train" or letters(reply.response) not in scored):
            folds[fold].append(reply)
    return folds


def _named_combination(text: str, examples: Sequence[Example]) -> tuple[object, ...]:
    schema = Schema({}).extended(example.attributes for example in examples)
    try:
        combination = schema.resolve({**parse_attributes(text)})
    except CdgError:
        combination = {}
    if len(combination) < len(schema.values):
        choices = [f"{name}={'|'.join(values or [])}" for name, values in schema.values.items()]
        raise CdgError(f'--cdg-holdout is "{text}"; it should be "{",".join(choices)}"')
    return tuple(combination.values())


@lru_cache(maxsize=1)
def _read(paths: tuple[Path, ...]) -> list[Dialogue]:
    labelled = [turns for path in paths for turns in _read_turns(path)]
    texts = [tuple(as_typed(text) for text, _, _ in turns) for turns in labelled]
    exchanges = [[exchange(*pair) for pair in pairwise(each)] for each in texts]
    dialogues = []
    for turns, text, own, name in zip(labelled, texts, exchanges, _names(exchanges), strict=True):
        replies = [
            Example(text[:index], text[index], {"emotion": emotion, "act": act}, name)
            for index, (_, emotion, act) in enumerate(turns)
            if index > 0
        ]
        dialogues.append(Dialogue(own, replies))
    return dialogues


def _read_turns(path: Path) -> list[list[tuple[str, str, str]]]:
    """The dialogues in which someone shows an emotion, as (text, emotion, act) turns."""
    dialogues = []
    for number, line in read_lines(path):
        try:
            rows = json.loads(line)["dialogue"]
            turns = [
                (row["text"].strip(), row["emotion"].replace("no_emotion", NEUTRAL), row["act"])
                for row in rows
            ]
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            raise damaged(path, f"has no labelled dialogue on line {number}") from error
        if any(emotion != NEUTRAL for _, emotion, _ in turns[1:]):
            dialogues.append(turns)
    return dialogues


def _names(dialogues: Sequence[Sequence[str]]) -> list[str]:
    """Name each dialogue, given as its exchanges, so that copies and near-copies share a name."""
    parents: dict[str, str] = {}

    def root(key: str) -> str:
        while key in parents:
            key = parents[key]
        return key

    wholes = ["/".join(exchanges) for exchanges in dialogues]
    for whole, exchanges in zip(wholes, dialogues, strict=True):
        telling = [each for each in exchanges if len(each) >= _TELLING_LETTERS]
        first, *others = sorted({root(key) for key in [whole, *telling]})
        parents.update(dict.fromkeys(others, first))
    return [root(whole) for whole in wholes]
