"""Getting a corpus's files through ParlAI's own downloads."""

from collections.abc import Callable, Sequence
from functools import partial
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory

from parlai.core.build_data import DownloadableFile

from cdg_parlai.core.errors import CdgError


def fetch(task: str, datapath: str, folder: str, names: Sequence[str]) -> list[Path]:
    """The paths of `names`, downloaded unless they are already in place."""
    builder = import_module(f"parlai.tasks.{task}.build")
    paths = [Path(datapath, folder, name) for name in names]
    return _fetched(paths, builder.RESOURCES[0].url, lambda: builder.build({"datapath": datapath}))


def fetch_files(files: Sequence[DownloadableFile], folder: Path) -> list[Path]:
    """The same for a corpus that ParlAI does not know."""

    def download(file: DownloadableFile) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(dir=folder) as unchecked:
            file.download_file(unchecked)
            Path(unchecked, file.file_name).replace(folder / file.file_name)

    return [
        path
        for file in files
        for path in _fetched([folder / file.file_name], file.url, partial(download, file))
    ]


def _fetched(paths: list[Path], address: str, download: Callable[[], None]) -> list[Path]:
    if all(path.is_file() for path in paths):
        return paths
    folder, names = paths[0].parent, ", ".join(path.name for path in paths)
    advice = (
        f"Download {address} and put {names} in {folder}, "
        f"or pass the --datapath that holds {folder.name}/"
    )
    try:
        download()
    except (OSError, RuntimeError, AssertionError) as error:  # the last is a wrong checksum
        reason = str(error).strip().partition("\n")[0]
        raise CdgError(f"cannot fetch {folder.name} ({reason}). {advice}") from error
    if not all(path.is_file() for path in paths):
        raise CdgError(f"{folder.name} is incomplete. {advice}")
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
