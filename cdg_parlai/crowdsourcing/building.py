"""Builds the raters' page, and installs what Mephisto's router needs, once for each environment."""

import hashlib
import shutil
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

from cdg_parlai.core.errors import CdgError
from cdg_parlai.core.saving import writing

SOURCE = Path(__file__).with_name("webapp")
_EXTRA = (
    "mephisto",
    "boto3",
    "hydra",
    "prometheus_client",
    "rich",
    "sh",
    "websockets",
    "xmltodict",
)


def check_installed() -> None:
    if lacking := [name for name in _EXTRA if not (name in sys.modules or find_spec(name))]:
        raise CdgError(
            f"a study needs the crowd extra, and {lacking[0]} is not installed; run make crowd, "
            'or pip install "cdg_parlai[crowd]" and then pip install --no-deps mephisto==1.1.1'
        )
    if not (shutil.which("node") and shutil.which("npm")):
        raise CdgError("a study needs node and npm on the PATH; install Node.js 18 or later")


def build() -> Path:
    """A folder with `bundle.js`, `node_modules` and a `router` for Mephisto to deploy."""
    content = b"".join(file.read_bytes() for file in sorted(SOURCE.glob("*.*")))
    folder = Path(sys.prefix, "share", "cdg_parlai", hashlib.sha256(content).hexdigest()[:12])
    if (folder / "router" / "static" / "index.html").exists():
        return folder
    print("Building the raters' page, once", flush=True)
    with writing(folder, "the study is kept"):
        shutil.copytree(SOURCE, folder, dirs_exist_ok=True)
    for command in ("npm install --no-audit --no-fund", "npm run build"):
        done = subprocess.run(command.split(), cwd=folder, capture_output=True, text=True)
        if done.returncode:
            raise CdgError(f"{command} failed in {folder}:\n{done.stderr[-2000:]}")
    spec = find_spec("mephisto")
    assert spec
    stock = Path(str(spec.origin)).parent / "abstractions" / "architects" / "router" / "node"
    shutil.copytree(stock, folder / "router", ignore=lambda *_: ["static"], dirs_exist_ok=True)
    (folder / "router" / "static").mkdir(exist_ok=True)
    # Mephisto's own page loads a style sheet from elsewhere. Last, since it marks the build's end.
    shutil.copy(folder / "index.html", folder / "router" / "static")
    return folder


if __name__ == "__main__":
    check_installed()
    build()
