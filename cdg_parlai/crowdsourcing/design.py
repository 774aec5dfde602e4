"""From models, files of replies and a task to a study's items and pages."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from random import Random
from typing import Any

from parlai.core.opt import Opt

from cdg_parlai.core.attributes import parse_attributes
from cdg_parlai.core.errors import CdgError
from cdg_parlai.core.text_files import read_text
from cdg_parlai.crowdsourcing.study import Item, Study
from cdg_parlai.evaluation.replies import Question
from cdg_parlai.reporting import rows
from cdg_parlai.reporting.exam import Exam
from cdg_parlai.reporting.models import Model

Replies = dict[str, dict[Question, str]]  # by system


def design(opt: Opt, settings: dict[str, Any], models: Mapping[str, Model]) -> Study:
    random, systems = Random(opt["seed"]), [*opt["models"], *opt["replies"]]
    files = {name: _read(name) for name in opt["replies"]}
    if files:
        examples = _shared_examples(files)
    elif opt["attributes"] or opt["knowledge_file"]:
        examples = [_scenario(opt)] * opt["num_examples"]
    else:
        examples = _task_examples(opt)
    examples = random.sample(examples, min(opt["num_examples"], len(examples)))
    if opt["protocol"] == "chat":
        items = [_chat(each, name, models[name]) for each in examples for name in systems]
    else:
        replies = {name: _ask(model, examples, opt) for name, model in models.items()} | files
        items = [_item(each, replies) for each in examples]
    groups = _pairs(items, systems) if opt["protocol"] == "pairwise" else [items]
    ordered: list[Item] = []
    pages, size = [], 1 if opt["protocol"] == "chat" else opt["page_size"]
    for group in groups:
        numbers = list(range(len(ordered), len(ordered) + len(group)))
        ordered += group
        pages += [numbers[at : at + size] for at in range(0, len(numbers), size)]
    random.shuffle(pages)
    return Study(Path(opt["study"]), settings, systems, ordered, pages)


def _read(filename: str) -> dict[Question, str]:
    """Of several replies to one example, the first."""
    replies = reversed(rows.read_rows("--replies", filename))
    return {_plain(reply.question): reply.text for reply in replies}


def _plain(question: Question) -> Question:
    """What makes two files' rows the same example."""
    history = tuple(" ".join(turn.split()) for turn in question.history if turn.strip())
    combination = sorted(
        (n, v.lower() if isinstance(v, str) else v) for n, v in question.combination
    )
    return Question(history, tuple(combination), knowledge=question.knowledge or None)


def _shared_examples(files: Replies) -> list[Question]:
    examples = list(dict.fromkeys(example for each in files.values() for example in each))
    for name, replies in files.items():
        if lacking := [each for each in examples if each not in replies]:
            raise CdgError(
                f"{name} lacks {len(lacking)} of the other files' examples, such as the one that "
                f"ends {list(lacking[0].history[-1:])} with {lacking[0].attributes}; every system "
                "should reply to the same histories, attributes and knowledge"
            )
    return sorted(examples, key=repr)


def _task_examples(opt: Opt) -> list[Question]:
    task = Opt(opt, num_examples=-1, grid_contexts=0)
    if not task["task"] or "," in task["task"]:
        raise CdgError("name one task to draw examples from, as in -t cdg_parlai:dailydialog_cg")
    # As in the fallback paper, since refusals are meant to be alike.
    answerable = (each for each in Exam.read(task).task if each.answerable is not False)
    return list({_plain(each): each for each in answerable}.values())


def _scenario(opt: Opt) -> Question:
    file = opt["knowledge_file"]
    knowledge = file and read_text("--knowledge-file", file, "the passage to chat about")
    return Question((), tuple(parse_attributes(opt["attributes"]).items()), knowledge=knowledge)


def _chat(example: Question, name: str, model: Model) -> Item:
    if model.speaker:  # an unknown value fails now, and not before a rater
        model.speaker.attributes(example.request(), model.speaker.settings)
    return Item([], example.attributes, example.knowledge, {name: ""})


def _ask(model: Model, examples: Sequence[Question], opt: Opt) -> dict[Question, str]:
    replies = model.replies(examples, Path(opt["study"], "cache"), opt["batchsize"])
    return {_plain(reply.question): reply.text for reply in replies}


def _item(example: Question, replies: Replies) -> Item:
    texts = {name: " ".join(each[_plain(example)].split()) for name, each in replies.items()}
    reference = next(iter(example.references), None)
    return Item(list(example.history), example.attributes, example.knowledge, texts, reference)


def _pairs(items: Sequence[Item], systems: Sequence[str]) -> list[list[Item]]:
    """The first system against each other one, wherever their replies differ."""
    first, groups = systems[0], []
    for other in systems[1:]:
        differing = [each for each in items if each.replies[first] != each.replies[other]]
        if not differing:
            raise CdgError(f"{first} and {other} always reply alike, so there is nothing to rate")
        if same := len(items) - len(differing):
            print(f"{same} examples are left out, on which {first} and {other} reply alike")
        groups.append(
            [replace(e, replies={n: e.replies[n] for n in (first, other)}) for e in differing]
        )
    return groups
