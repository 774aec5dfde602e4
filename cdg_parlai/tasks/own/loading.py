"""From the flags of `from_file` to its folds. A run builds several teachers, and reads once."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from functools import lru_cache
from random import Random

from parlai.core.opt import Opt
from parlai.utils import logging

from cdg_parlai.core.digests import path_digest
from cdg_parlai.core.errors import CdgError
from cdg_parlai.core.tables.header import fold_name
from cdg_parlai.core.tables.records import NoHeaderError, Record, read_records
from cdg_parlai.retrieval.library import Library
from cdg_parlai.retrieval.passages import read_passages
from cdg_parlai.tasks.examples import Example, Folds
from cdg_parlai.tasks.fallback_replies import read_templates
from cdg_parlai.tasks.own import grounding
from cdg_parlai.tasks.own.columns import USUAL_NAMES, Columns
from cdg_parlai.tasks.own.layouts import in_our_layout
from cdg_parlai.tasks.own.rows import as_examples
from cdg_parlai.tasks.own.spellings import with_one_spelling
from cdg_parlai.tasks.own.splits import split
from cdg_parlai.tasks.own.summary import summarise

_PATHS = ("file", "valid_file", "test_file", "documents", "fallback_templates")


@dataclass(frozen=True)
class _Settings:
    """Each is the flag of its name, after --cdg-."""

    file: str
    valid_file: str | None
    test_file: str | None
    attribute_columns: str | None
    holdout: str | None
    split: str
    split_seed: int
    documents: str | None
    answers_as_passages: bool
    negatives: str
    fallback_templates: str | None


def load(opt: Opt) -> Folds:
    if not opt["cdg_file"]:
        raise CdgError("name your table or JSON Lines file with --cdg-file")
    settings = _Settings(**{each.name: opt[f"cdg_{each.name}"] for each in fields(_Settings)})
    if opt.get("knowledge_file"):  # a turn with a passage of its own would skip the agent's search
        settings = replace(settings, answers_as_passages=False)
    if settings.holdout and settings.test_file:
        raise CdgError("--cdg-holdout and --cdg-test-file both make the test set; choose one")
    named = {role: opt[f"cdg_{role}_column"] for role in USUAL_NAMES}
    paths = (getattr(settings, name) for name in _PATHS)
    contents = tuple(path and path_digest(path) for path in paths)
    return _load(
        settings, tuple((r, fold_name(name)) for r, name in named.items() if name), contents
    )


@lru_cache(maxsize=1)
def _load(settings: _Settings, named: tuple[tuple[str, str], ...], _contents: object) -> Folds:
    roles = dict(named)
    records = _read("--cdg-file", settings.file, roles, settings)
    columns = Columns.of(settings.file, records, roles, settings.attribute_columns)
    examples, rows, given = list(as_examples(records, columns)), len(records), {}
    for fold, file in (("valid", settings.valid_file), ("test", settings.test_file)):
        if file:
            records = _read(f"--cdg-{fold}-file", file, roles, settings)
            own = Columns.of(file, records, roles, ",".join(columns.attributes))
            given[fold] = list(as_examples(records, Columns(own.roles, columns.attributes)))
            rows += len(records)
    given = with_one_spelling(settings.file, {"main": examples, **given})
    if not (examples := given.pop("main")):
        raise CdgError(f'{settings.file} has no reply to learn: each has the "weight" 0')
    if settings.split == "none":
        folds = dict.fromkeys(("train", "valid", "test"), examples) | given
    else:
        folds = split(examples, given, settings.holdout or "", settings.split_seed)
    is_grounded = any(each.knowledge or each.answerable is not None for each in examples)
    if is_grounded or settings.documents or settings.answers_as_passages:
        folds = _grounded(folds, settings)
    logging.info(summarise(settings.file, rows, folds))
    return folds


def _read(flag: str, file: str, roles: dict[str, str], settings: _Settings) -> list[Record]:
    response = (roles["response"],) if "response" in roles else USUAL_NAMES["response"]
    for role in ("expected_fact", "expected_file"):  # a sheet of these needs no response
        response += (roles[role],) if role in roles else USUAL_NAMES[role]
    try:
        records = read_records(flag, file, response)
    except NoHeaderError as error:
        raise CdgError(
            f"{error}; name the columns with --cdg-response-column and --cdg-history-column"
        ) from error
    named = {*roles.values(), *map(fold_name, (settings.attribute_columns or "").split(","))}
    return [in_our_layout(record, named, roles.get("history")) for record in records]


def _grounded(folds: Folds, settings: _Settings) -> Folds:
    templates = read_templates(settings.fallback_templates)
    passages: Sequence[str] = []
    if settings.documents:
        library = Library(read_passages("--cdg-documents", settings.documents))
        passages = [passage.knowledge for passage in library.passages]
        folds = {f: [grounding.with_passage(e, library) for e in own] for f, own in folds.items()}
    elif settings.answers_as_passages and not any(
        e.knowledge for own in folds.values() for e in own
    ):
        folds = {fold: grounding.with_own_answers(own) for fold, own in folds.items()}
    folds = {fold: [grounding.labelled(e, templates) for e in own] for fold, own in folds.items()}
    examples: list[Example] = [example for own in folds.values() for example in own]
    passages = sorted({*passages, *(each.knowledge for each in examples if each.knowledge)})
    if settings.negatives == "none" or not all(each.answerable for each in examples):
        return folds
    if len(passages) < 2:
        raise CdgError(
            f"{settings.file} needs at least two passages to make unanswerable turns from; add "
            'passages or rows whose "answerable" is no, or pass --cdg-negatives none'
        )
    return {
        fold: [*own, *grounding.negatives(own, passages, templates, Random(fold))]
        for fold, own in folds.items()
    }
