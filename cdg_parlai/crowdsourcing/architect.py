"""Mephisto's local architect, kept to loopback and to the life of this process."""

import os
import shutil
import socket
import subprocess
from dataclasses import dataclass
from pathlib import Path

from mephisto.abstractions.architects.local_architect import LocalArchitect, LocalArchitectArgs
from mephisto.operations.registry import register_mephisto_abstraction

from cdg_parlai.core.errors import CdgError

HOST = "127.0.0.1"


@dataclass
class LoopbackArchitectArgs(LocalArchitectArgs):
    _architect_type: str = "loopback"
    hostname: str = HOST


@register_mephisto_abstraction()
class LoopbackArchitect(LocalArchitect):
    ArgsClass = LoopbackArchitectArgs
    ARCHITECT_TYPE = "loopback"

    server_process: "subprocess.Popen[bytes] | None"

    def deploy(self) -> str:
        built = Path(self.server_source_path).parent
        self.server_process = subprocess.Popen(
            ["node", "--require", built / "confine.cjs", "server.js"],
            cwd=self.server_dir,
            env=os.environ | {"PORT": self.port, "NODE_PATH": str(built / "node_modules")},
            stdin=subprocess.PIPE,  # it exits when this closes, even if we are killed
            stdout=subprocess.PIPE,
            start_new_session=True,  # so that Ctrl-C reaches Mephisto first
        )
        assert self.server_process.stdout
        if not self.server_process.stdout.readline():  # its one line says that it listens
            raise CdgError("Mephisto's router did not start; its error is above")
        return f"{HOST}:{self.port}"

    def cleanup(self) -> None:
        """The router runs where it was built."""

    def shutdown(self) -> None:
        if self.server_process:
            self.server_process.communicate()
            self.server_process = None
        shutil.rmtree(self.server_dir or "", ignore_errors=True)


def free_port(port: int) -> int:
    """`port`, or any if it is 0."""
    try:
        with socket.create_server((HOST, port)) as probe:
            return probe.getsockname()[1]
    except OSError as error:
        raise CdgError(f"cannot listen on {HOST}:{port}; try another --port ({error})") from error
