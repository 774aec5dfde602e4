"""YAML values that know their file and line. Every scalar is text, so `no` stays a name."""

import shlex
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from string import Template

import yaml

from cdg_parlai.core.errors import CdgError
from cdg_parlai.core.text_files import read_text


@dataclass(frozen=True)
class Flags:
    """Words of a command, and where they were written."""

    words: Sequence[str]
    place: str

    @classmethod
    def of(cls, text: str, place: str) -> "Flags":
        try:
            return cls(shlex.split(text), place)
        except ValueError as error:
            raise CdgError(f"{place}: a quotation is not closed") from error


@dataclass(frozen=True)
class Node:
    node: yaml.Node
    file: str
    name: str  # its key
    variables: Mapping[str, str] = field(default_factory=dict)

    @classmethod
    def read(cls, file: str) -> "Node":
        text = read_text("the experiment", file, "tasks and rows in YAML")
        try:
            node = yaml.compose(text, yaml.SafeLoader)
        except yaml.MarkedYAMLError as error:
            mark = error.problem_mark or error.context_mark
            raise CdgError(
                f"{file}, line {mark.line + 1 if mark else 1}: {error.problem}"
            ) from error
        except yaml.YAMLError as error:
            raise CdgError(f"{file} is not YAML: {str(error).splitlines()[0]}") from error
        if node is None:
            raise CdgError(f"{file} is empty; it should have tasks and rows")
        return cls(node, file, "the file")

    @property
    def place(self) -> str:
        return f"{self.file}, line {self.node.start_mark.line + 1}"

    def error(self, problem: str) -> CdgError:
        return CdgError(f"{self.place}: {problem}")

    @contextmanager
    def blamed(self) -> Iterator[None]:
        try:
            yield
        except CdgError as error:
            raise self.error(str(error)) from error

    def text(self) -> str:
        if not isinstance(self.node, yaml.ScalarNode):
            raise self.error(f"{self.name} should be a line of text")
        try:
            return Template(self.node.value).substitute(self.variables)
        except (KeyError, ValueError) as error:
            what = f"${error.args[0]}" if isinstance(error, KeyError) else "what follows a $"
            raise self.error(f"no size defines {what}; write $$ for a dollar sign") from error

    def flags(self) -> Flags:
        return Flags.of(self.text(), self.place)

    def sequence(self, example: str) -> list["Node"]:
        if not isinstance(self.node, yaml.SequenceNode) or not self.node.value:
            raise self.error(f"{self.name} should be a list, such as {example}")
        return [replace(self, node=each) for each in self.node.value]

    def mapping(self, example: str, keys: Sequence[str] = ()) -> dict[str, "Node"]:
        """keys: the only ones that it may have, if they are not the user's to choose."""
        if not isinstance(self.node, yaml.MappingNode) or not self.node.value:
            raise self.error(f'{self.name} should have lines like "{example}"')
        found = {}
        for key, value in self.node.value:
            at = replace(self, node=key, name="a name")
            name = str(key.value) if isinstance(key, yaml.ScalarNode) else at.text()
            if name in found:
                raise at.error(f'"{name}" is given twice')
            if keys and name not in keys:
                raise at.error(f'"{name}" is unknown; {self.name} may have {", ".join(keys)}')
            found[name] = replace(self, node=value, name=name)
        return found
