"""Reading the plain text files that flags name."""

from pathlib import Path

from cdg_parlai.core.errors import CdgError


def read_text(flag: str, filename: str, content: str) -> str:
    """The file's text, which is not blank. `content` says what it should hold."""
    problem = f"{flag} {filename} should be a UTF-8 text file with {content}"
    try:
        text = Path(filename).read_text(encoding="utf-8-sig")
    except OSError as error:
        raise CdgError(f"{problem} ({error})") from error
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise CdgError(f"{problem}, but line {line} is not UTF-8; save it as UTF-8") from error
    if "\0" in text:
        raise CdgError(f"{problem}, but it holds NUL bytes, as UTF-16 does; save it as UTF-8")
    if not text.strip():
        raise CdgError(f"{problem}, but it is empty")
    return text
