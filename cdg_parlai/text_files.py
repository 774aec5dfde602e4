"""Reading the plain text files that flags name."""

from pathlib import Path

from cdg_parlai.errors import CdgError


def read_text(flag: str, filename: str, content: str) -> str:
    """The file's text, which is not blank. `content` says what it should hold."""
    problem = f"{flag} {filename} should be a UTF-8 text file with {content}"
    try:
        text = Path(filename).read_text(encoding="utf-8-sig")
    except (OSError, UnicodeDecodeError) as error:
        raise CdgError(f"{problem} ({error})") from error
    if not text.strip():
        raise CdgError(f"{problem}, but it is empty")
    return text
