"""The peers' own environments. None of them is a dependency of ours."""

import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

from benchmarks.contest import ROOT

_PACKAGES = {
    "current": ["peft", "ctranslate2", f"transformers=={version('transformers')}"],
    "haystack": ["haystack-ai==3.4.1", "sentence-transformers-haystack", "transformers-haystack"],
    # Built for this CPU, which takes minutes. A ready-made build is several times slower.
    "llama": ["llama-cpp-python==0.3.38", "gguf", "safetensors", "huggingface_hub"],
    "parlai": [str(ROOT)],  # for ParlAI's own pins, under which its GPT-2 agent still runs
}


def python_of(folder: str, name: str) -> str:
    environment = Path(folder, name)
    python = str(environment / "bin" / "python")
    if not (done := environment / ".installed").exists():
        print(f"installing {environment}", file=sys.stderr)
        torch = f"torch=={version('torch').partition('+')[0]}"
        subprocess.run([sys.executable, "-m", "venv", environment], check=True)
        subprocess.run([python, "-m", "pip", "install", "-q", torch, *_PACKAGES[name]], check=True)
        done.touch()
    return python
