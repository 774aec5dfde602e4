"""`cdg-parlai passages`: what a bot would read of a file or a folder, and what it would not."""

import argparse
import json
import sys
import textwrap
from dataclasses import asdict

from cdg_parlai.core.errors import CdgError
from cdg_parlai.core.evidence import citation
from cdg_parlai.retrieval.passages import read_each
from cdg_parlai.retrieval.reading import Reading
from cdg_parlai.retrieval.typography import printable

JSON_VERSION = 1


def main(arguments: list[str]) -> None:
    parser = argparse.ArgumentParser(
        "cdg-parlai passages", description="Print the passages that are read, and what is skipped."
    )
    parser.add_argument("path", help="A file or a folder, as for --knowledge-file.")
    parser.add_argument("--json", action="store_true", help="Print an object for each file.")
    options = parser.parse_args(arguments)
    readings = list(read_each("", options.path))
    if options.json:
        print(*(json.dumps({"version": JSON_VERSION} | asdict(x)) for x in readings), sep="\n")
    else:
        encoding = sys.stdout.encoding or "utf-8"
        print(printable(_account(readings)).encode(encoding, "backslashreplace").decode(encoding))
    if not any(each.passages for each in readings):
        raise CdgError(f"nothing could be read from {options.path}")


def _account(readings: list[Reading]) -> str:
    passages = [passage for each in readings for passage in each.passages]
    lines = [f"{citation(asdict(x))}\n{textwrap.indent(x.text, '    ')}\n" for x in passages]
    skipped = sum(bool(each.problem) for each in readings)
    lines += [remark for each in readings for remark in each.remarks]
    counts = (
        f"Passages: {len(passages)}. Files read: {len(readings) - skipped}. Skipped: {skipped}."
    )
    return "\n".join([*lines, counts])
