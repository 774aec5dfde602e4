"""An experiment's YAML file, read and checked for its form."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from cdg_parlai.core.errors import CdgError
from cdg_parlai.experiments.nodes import Flags, Node
from cdg_parlai.reporting.columns import Column
from cdg_parlai.reporting.systems import CONSTANT, GOLD

VERSION = 1
_KEYS = (
    *("version", "extends", "sizes", "tasks", "seeds"),
    *("train", "report", "columns", "against", "rows"),
)
_SOURCES = ("train", "model", "replies", "metric")
_DEFAULT_SEEDS = (42,)


@dataclass(frozen=True)
class Row:
    name: str
    kind: str  # one of _SOURCES
    source: Flags
    flags: Flags  # for the model when it replies
    seeds: Sequence[int | None]
    paper: dict[str, str]  # the paper's figures, by heading


@dataclass(frozen=True)
class Experiment:
    name: str
    tasks: dict[str, Flags]
    train: Flags
    report: Flags
    columns: list[Column]
    against: str | None
    rows: list[Row]


def read_experiment(file: str, size: str | None, seeds: Sequence[int] | None) -> Experiment:
    """size and seeds: from the command line."""
    top = _top(file, ())
    size, variables = _size(top, size, file)
    top = {key: replace(node, variables=variables) for key, node in top.items()}
    for key, example in (("tasks", "sample: -t cdg_parlai:sample"), ("rows", "DCG: {train: ...}")):
        if key not in top:
            raise CdgError(f'{file} has no {key}; add "{key}:", with lines like "{example}"')
    written = top["columns"].mapping("E-ACC: emotion_acc") if "columns" in top else {}
    columns = [_column(heading, node) for heading, node in written.items()]
    seeds = seeds or (_seeds(top["seeds"]) if "seeds" in top else _DEFAULT_SEEDS)
    rows = top["rows"].mapping("DCG: {train: -m cdg_parlai:dcg}")
    against = top["against"].text() if "against" in top else None
    if against not in (None, *rows, GOLD, CONSTANT):
        raise top["against"].error(f'"{against}" is no row; choose among {", ".join(rows)}')
    common = [top[key].flags() if key in top else Flags((), file) for key in ("train", "report")]
    return Experiment(
        "_".join(filter(None, (Path(file).stem, size))),
        _tasks(top["tasks"]),
        common[0],
        common[1],
        columns,
        against,
        [_row(name, node, seeds, list(written)) for name, node in rows.items()],
    )


def _top(file: str, children: Sequence[Path]) -> dict[str, Node]:
    """A file's keys, over those of the file that it extends."""
    top = Node.read(file).mapping("rows:", _KEYS)
    if "version" in top and top["version"].text() != str(VERSION):
        raise top["version"].error(f"this release reads version {VERSION}; upgrade cdg_parlai")
    if not (extends := top.get("extends")):
        return top
    base, lineage = Path(file).parent / extends.text(), [*children, Path(file).resolve()]
    if not base.is_file() or base.resolve() in lineage:
        raise extends.error(f"{base} should be another experiment's file")
    return _top(str(base), lineage) | top


def _size(top: Mapping[str, Node], size: str | None, file: str) -> tuple[str, dict[str, str]]:
    sizes = top["sizes"].mapping("small: {steps: 50}") if "sizes" in top else {}
    if size and size not in sizes:
        raise CdgError(f"--size {size} is unknown; {file} has {', '.join(sizes) or 'no sizes'}")
    size = size or next(iter(sizes), "")
    values = sizes[size].mapping("steps: 50") if size else {}
    return size, {name: node.text() for name, node in values.items()}


def _tasks(node: Node) -> dict[str, Flags]:
    tasks = node.mapping("sample: -t cdg_parlai:sample")
    for name, each in tasks.items():
        if not re.fullmatch(r"[\w-]+", name):  # it names a folder
            raise each.error(f'the name "{name}" should have only letters, digits, _ and -')
    return {name: each.flags() for name, each in tasks.items()}


def _column(heading: str, node: Node) -> Column:
    text = node.text()
    with node.blamed():
        return Column.parse(text, heading)


def _seeds(node: Node) -> list[int]:
    texts = [each.text() for each in node.sequence("[1, 2, 3]")]
    if not all(map(str.isdecimal, texts)) or len(set(map(int, texts))) < len(texts):
        raise node.error("seeds should be different whole numbers, such as [1, 2, 3]")
    return list(map(int, texts))


def _row(name: str, node: Node, seeds: Sequence[int], headings: Sequence[str]) -> Row:
    own = node.mapping("train: -m cdg_parlai:dcg", (*_SOURCES, "flags", "seeds", "paper"))
    if name in (GOLD, CONSTANT):
        raise node.error(f'every table has a row "{name}" already; choose another name')
    if len(kinds := [key for key in _SOURCES if key in own]) != 1:
        raise node.error(f"{name} should have exactly one of {', '.join(_SOURCES)}")
    kind, source = kinds[0], own[kinds[0]]
    if kind == "replies" and (idle := own.get("flags") or own.get("seeds")):
        raise idle.error(f"a file of replies takes no {idle.name}")
    figures = [each.text() for each in own["paper"].sequence("[70.7]")] if "paper" in own else []
    if len(figures) > len(headings):
        raise own["paper"].error(f"there are {len(figures)} figures for {len(headings)} columns")
    usual: Sequence[int | None] = seeds if kind == "train" else [None]
    return Row(
        name,
        kind,
        source.flags() if kind == "train" else Flags([source.text()], source.place),
        own["flags"].flags() if "flags" in own else Flags((), source.place),
        _seeds(own["seeds"]) if "seeds" in own else usual,
        dict(zip(headings, figures, strict=False)),
    )
