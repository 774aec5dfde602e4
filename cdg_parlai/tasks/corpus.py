"""Getting a corpus's files through ParlAI's own builder."""

from collections.abc import Sequence
from importlib import import_module
from pathlib import Path

from cdg_parlai.core.errors import CdgError


def fetch(task: str, datapath: str, folder: str, names: Sequence[str]) -> list[Path]:
    """The paths of `names`, downloaded unless they are already in place."""
    paths = [Path(datapath, folder, name) for name in names]
    if all(path.is_file() for path in paths):
        return paths
    builder = import_module(f"parlai.tasks.{task}.build")
    advice = (
        f"Download {builder.RESOURCES[0].url} and put {', '.join(names)} in "
        f"{Path(datapath, folder)}, or pass the --datapath that holds {folder}/"
    )
    try:
        builder.build({"datapath": datapath})
    except (OSError, RuntimeError, AssertionError) as error:  # the last is a wrong checksum
        reason = str(error).strip().partition("\n")[0]
        raise CdgError(f"cannot fetch {task} ({reason}). {advice}") from error
    if not all(path.is_file() for path in paths):
        raise CdgError(f"{task} is incomplete. {advice}")
    return paths


def read_lines(path: Path) -> list[tuple[int, str]]:
    """The lines that hold something, with their numbers."""
    try:
        lines = path.read_text(encoding="utf-8-sig").split("\n")
    except UnicodeDecodeError as error:
        raise damaged(path, "is not UTF-8 text") from error
    return [(number, line) for number, line in enumerate(lines, start=1) if line.strip()]


def damaged(path: Path, problem: str) -> CdgError:
    return CdgError(f"{path} {problem}; delete {path.parent} to fetch the corpus again")
