"""What each attribute's value means, in words for a rater."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import yaml

from cdg_parlai.core.errors import CdgError
from cdg_parlai.core.text_files import read_text
from cdg_parlai.crowdsourcing.study import Study

Definitions = dict[str, dict[str, dict[str, str]]]  # by attribute, and then by value

_BUILT_IN = Path(__file__).with_name("webapp") / "definitions.yaml"
_ANY = "any"  # stands for every value, as sentences such as a persona need
_SHAPE = "tone: {formal: {meaning: Polite and distant., example: We regret the delay.}}"


def read(filename: str) -> Definitions:
    text = read_text("--definitions", filename, f"YAML such as {_SHAPE}")
    try:
        content = yaml.load(text, yaml.BaseLoader)  # or a value "no" would become False
        found = {
            name.lower(): {value.lower(): entry for value, entry in values.items()}
            for name, values in content.items()
        }
    except (yaml.YAMLError, AttributeError) as error:
        mark = getattr(error, "problem_mark", None)
        place = f", line {mark.line + 1}," if mark else ""
        raise CdgError(
            f"--definitions {filename}{place} should be YAML such as {_SHAPE}"
        ) from error
    for name, values in found.items():
        for value, entry in values.items():
            if not _is_entry(entry):
                raise CdgError(
                    f'--definitions {filename}: {name} "{value}" should have a meaning and an '
                    f"example, and nothing else, as in {_SHAPE}"
                )
    return found


def of(study: Study) -> Definitions:
    """The study's own, over those that come with the package."""
    built_in, own = read(str(_BUILT_IN)), study.settings.get("own_definitions", {})
    return {name: built_in.get(name, {}) | own.get(name, {}) for name in built_in | own}


def explained(attributes: Mapping[str, Any], known: Definitions) -> list[dict[str, str]]:
    rows = []
    for name, value in attributes.items():
        text = value if isinstance(value, str) else " ".join(value)
        values = known.get(name, {})
        rows.append({"name": name, "value": text} | values.get(text.lower(), values.get(_ANY, {})))
    return rows


def undefined(study: Study) -> list[str]:
    known = of(study)
    rows = (row for item in study.items for row in explained(item.attributes, known))
    return sorted({f"{row['name']}={row['value']}" for row in rows if "meaning" not in row})


def _is_entry(entry: object) -> bool:
    return (
        isinstance(entry, dict)
        and entry.keys() == {"meaning", "example"}
        and all(isinstance(text, str) and text.strip() for text in entry.values())
    )
