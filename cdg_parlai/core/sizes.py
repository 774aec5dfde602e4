"""The limit on a file's size, which holds for what it unpacks to as well."""

import zipfile
from pathlib import Path

from cdg_parlai.core.errors import CdgError

_ZIPPED = (".docx", ".xlsx", ".xlsm")
_OLE_SIGNATURE = b"\xd0\xcf\x11\xe0"  # Office wraps an encrypted file in its old container


def check_size(name: object, size: int, megabytes: float) -> None:
    if size > megabytes * 1e6:
        raise CdgError(f"{name} holds over {megabytes:g} MB; split it")


def check_file_size(file: Path, megabytes: float) -> None:
    check_size(file, file.stat().st_size, megabytes)
    if file.suffix.lower() in _ZIPPED:
        check_size(f"{file}, unpacked,", _unpacked_size(file), megabytes)


def _unpacked_size(file: Path) -> int:
    """As the archive states it. `zipfile` gives no more of a member than that."""
    try:
        with zipfile.ZipFile(file) as archive:
            return sum(member.file_size for member in archive.infolist())
    except zipfile.BadZipFile as error:
        with file.open("rb") as content:
            is_ole = content.read(len(_OLE_SIGNATURE)) == _OLE_SIGNATURE
        kind = "a Word document" if file.suffix.lower() == ".docx" else "an Excel workbook"
        cause = "is encrypted or in an older format" if is_ole else f"is damaged, or is not {kind}"
        raise CdgError(f"{file} {cause}; save it as {file.suffix} with no password") from error
