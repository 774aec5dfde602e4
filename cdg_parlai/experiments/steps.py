"""A command that fills a folder, and is run only until it has done so once."""

import shlex
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from cdg_parlai.core.saving import write_text, writing


@dataclass(frozen=True)
class Step:
    purpose: str
    command: Sequence[str]
    folder: Path

    @property
    def is_done(self) -> bool:
        return (self.folder / "done").exists()

    @property
    def log(self) -> Path:
        return self.folder / "log"

    def run(self) -> str | None:
        """Why it failed, if it did. In a process of its own, a crash costs no other row."""
        program = Path(sys.executable).with_name(self.command[0])
        with writing(self.log):
            self.folder.mkdir(parents=True, exist_ok=True)
            log = self.log.open("a")
        with log:
            status = subprocess.call([program, *self.command[1:]], stdout=log, stderr=log)
        if status < 0:
            return f"it was killed by signal {-status}, perhaps for lack of memory"
        if status:
            lines = self.log.read_text(errors="replace").strip().splitlines()
            return lines[-1].removeprefix("error: ") if lines else f"it ended with status {status}"
        write_text(self.folder / "done", shlex.join(self.command))
        return None
