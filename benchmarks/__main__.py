"""Times us and our peers in turn, on the same inputs, and prints Markdown tables."""

import argparse
import os
import platform
import re
from pathlib import Path
from tempfile import TemporaryDirectory

import torch
from parlai.core.params import ParlaiParser
from parlai.utils import logging

from benchmarks import (
    agents,
    answers,
    chat,
    decoding,
    documents,
    own_data,
    release,
    server,
    training,
)
from benchmarks.workload import Workload, write_stand_in

PARTS = {
    "training": training.compare,
    "decoding": decoding.compare,
    "shipped": decoding.compare_shipped,
    "chat": chat.compare,
    "start": chat.compare_starts,
    "agents": agents.compare,
    "scaling": agents.compare_sizes,
    "release": release.compare,
    "steering": release.compare_steering,
    "answers": answers.compare,
    "files": own_data.time_loading,
    "documents": documents.compare_sizes,
    "server": server.compare,
}
_OFFLINE_PARTS = ["training", "decoding", "chat", "scaling"]


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    parser.add_argument("--parts", nargs="+", choices=list(PARTS))
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--device", default="cpu", choices=["cpu", "cuda"])
    parser.add_argument("--backbone", default="openai-community/gpt2")
    parser.add_argument(
        "--precisions",
        nargs="+",
        choices=["fp32", "bf16"],
        help="By default fp32, and bf16 if the hardware has it. Named here, it may be emulated.",
    )
    parser.add_argument(
        "--peers", default="build/peers", help="Where to install the peers' own environments."
    )
    parser.add_argument(
        "--offline",
        action="store_true",
        help="Download nothing: random weights of GPT-2's shape, the bundled sample, no peer "
        "that needs an environment of its own.",
    )
    return parser.parse_args()


def describe_hardware(device: str) -> str:
    if device == "cuda":
        return torch.cuda.get_device_name()
    info = Path("/proc/cpuinfo")
    named = re.search(r"model name\s*: (.*)", info.read_text()) if info.exists() else None
    capability = torch.backends.cpu.get_cpu_capability()
    return f"{named[1] if named else platform.processor()}, {capability}, {os.cpu_count()} cores"


def main() -> None:
    args = parse_arguments()
    if args.device == "cuda" and not torch.cuda.is_available():
        print("The GPU benchmarks are skipped: PyTorch finds no CUDA device.")
        return
    datapath = ParlaiParser().parse_args([])["datapath"]
    logging.set_log_level("ERROR")
    print(f"{describe_hardware(args.device)}; torch {torch.__version__}")
    with TemporaryDirectory() as scratch:
        workload = Workload(
            backbone=write_stand_in(Path(scratch)) if args.offline else args.backbone,
            task="cdg_parlai:sample" if args.offline else "cdg_parlai:dailydialog_cg",
            datapath=datapath,
            device=args.device,
            precisions=args.precisions or Workload.native_precisions(args.device),
            rounds=args.rounds,
            peers=None if args.offline else str(Path(args.peers).resolve()),
            scratch=scratch,
        )
        if "bf16" not in workload.precisions and not args.precisions:
            print("bf16 is skipped: this hardware would emulate it.")
        for part in args.parts or (_OFFLINE_PARTS if args.offline else PARTS):
            PARTS[part](workload)


if __name__ == "__main__":
    main()
