"""Downloads the public pages that the questions are about: python projects/fallback/pages.py"""

import json
from pathlib import Path
from urllib.parse import quote

import requests

SOURCES = Path(__file__).with_name("questions") / "sources.json"
FOLDER = Path("build", "pages")
_HOST = "https://raw.githubusercontent.com"


def download(name: str) -> Path:
    """The folder of one set's pages, at the commit that its questions were written for."""
    if (folder := FOLDER / name).exists():
        return folder
    source = json.loads(SOURCES.read_bytes())[name]
    address = f"{_HOST}/{source['repository']}/{source['commit']}"
    pages = {own: _get(f"{address}/{quote(path)}") for own, path in source["files"].items()}
    folder.mkdir(parents=True)
    for own, content in pages.items():
        (folder / own).write_bytes(content)
    return folder


def _get(address: str) -> bytes:
    response = requests.get(address, timeout=60)
    response.raise_for_status()
    return response.content


if __name__ == "__main__":
    for each in json.loads(SOURCES.read_bytes()):
        print(download(each))
