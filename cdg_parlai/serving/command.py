"""The `cdg-parlai serve` command."""

import os
import socket
from contextlib import suppress
from pathlib import Path

import uvicorn
from parlai.core.agents import create_agent
from parlai.core.params import ParlaiParser
from parlai.core.script import ParlaiScript

from cdg_parlai.agents.generator import GeneratorAgent
from cdg_parlai.compat.models import check_model_file
from cdg_parlai.core.errors import CdgError
from cdg_parlai.core.settings import check_range
from cdg_parlai.serving.app import create_app, is_loopback

_SHUTDOWN_SECONDS = 5


class Serve(ParlaiScript):
    """Serve a model as a chat page and as an OpenAI-compatible API."""

    @classmethod
    def setup_args(cls) -> ParlaiParser:
        parser = ParlaiParser(add_model_args=True, description=cls.__doc__)
        add = parser.add_argument_group("Server").add_argument
        add("--host", default="127.0.0.1", help="Beyond loopback it needs an API key.")
        add("--port", type=int, default=8000, help="0 takes any free one.")
        add("--api-key", help="What clients must send. $CDG_API_KEY keeps it out of process lists.")
        parser.set_defaults(datatype="test", interactive_mode=True)
        return parser

    def run(self) -> None:
        opt = self.opt
        api_key = opt.pop("api_key") or os.environ.get("CDG_API_KEY")
        opt["override"].pop("api_key", None)  # or ParlAI would log it
        if not opt["model_file"]:
            raise CdgError("name the model to serve, as in -mf zoo:cdg_parlai/dailydialog/model")
        if not (api_key or is_loopback(opt["host"])):
            raise CdgError(f"--host {opt['host']} is open to others; set --api-key or $CDG_API_KEY")
        check_range("port", opt["port"], 0, 65535)
        check_model_file(opt["model_file"], opt["datapath"])
        with _listen(opt["host"], opt["port"]) as listener:
            agent = create_agent(opt, requireModelExists=True)
            if not isinstance(agent, GeneratorAgent):
                raise CdgError(f"{opt['model_file']} should be a dcg or fallback model")
            app = create_app(agent.replier, _name(Path(opt["model_file"])), api_key)
            host = f"[{opt['host']}]" if ":" in opt["host"] else opt["host"]
            print(f"Chat at http://{host}:{listener.getsockname()[1]}/", flush=True)
            config = uvicorn.Config(
                app, ws="none", log_level="warning", timeout_graceful_shutdown=_SHUTDOWN_SECONDS
            )
            with suppress(KeyboardInterrupt):
                uvicorn.Server(config).run([listener])


def _listen(host: str, port: int) -> socket.socket:
    """Before the model loads, so that a busy port is known at once."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, port), family=family)
    except OSError as error:
        raise CdgError(f"cannot listen on {host}:{port}; try another --port ({error})") from error


def _name(model_file: Path) -> str:
    return model_file.resolve().parent.name if model_file.name == "model" else model_file.name
