"""The `cdg-parlai serve` command."""

import os
import socket
from contextlib import suppress
from pathlib import Path

from parlai.core.agents import create_agent
from parlai.core.params import ParlaiParser
from parlai.core.script import ParlaiScript

from cdg_parlai.agents.flags import add_flags
from cdg_parlai.agents.generator import GeneratorAgent
from cdg_parlai.compat.models import check_model_file
from cdg_parlai.core.errors import CdgError
from cdg_parlai.core.settings import check_range
from cdg_parlai.serving.access import is_loopback
from cdg_parlai.serving.app import create_server
from cdg_parlai.serving.service import Service
from cdg_parlai.serving.site import Site
from cdg_parlai.serving.turn_log import TurnLog


class Serve(ParlaiScript):
    """Serve a model as a chat page and as an OpenAI-compatible API."""

    @classmethod
    def setup_args(cls) -> ParlaiParser:
        parser = ParlaiParser(add_model_args=True, description=cls.__doc__)
        add = parser.add_argument_group("Server").add_argument
        add("--host", default="127.0.0.1", help="Beyond loopback it needs an API key.")
        add("--port", type=int, default=8000, help="0 takes any free one.")
        add("--api-key", help="What clients must send. $CDG_API_KEY keeps it out of process lists.")
        add_flags(parser, Site, "Your website")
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
        (site := Site.of(opt)).check_key(api_key)
        check_model_file(opt["model_file"], opt["datapath"])
        with _listen(opt["host"], opt["port"]) as listener:
            log = TurnLog(site.log, site.log_days) if site.log else None
            agent = create_agent(opt, requireModelExists=True)
            if not isinstance(agent, GeneratorAgent):
                raise CdgError(f"{opt['model_file']} should be a dcg or fallback model")
            service = Service(agent.replier, site, log)
            server = create_server(service, _name(Path(opt["model_file"])), api_key)
            host = f"[{opt['host']}]" if ":" in opt["host"] else opt["host"]
            _announce(f"http://{host}:{listener.getsockname()[1]}/", site)
            with suppress(KeyboardInterrupt):
                server.run([listener])


def _announce(address: str, site: Site) -> None:
    if site.public:
        print(f'For {", ".join(site.origins)}: <script src="{address}widget.js" async></script>')
    if site.public or site.log:
        print(f"The owner's page is at {address}owner")
    print(f"Chat at {address}", flush=True)


def _listen(host: str, port: int) -> socket.socket:
    """Before the model loads, so that a busy port is known at once."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, port), family=family)
    except OSError as error:
        raise CdgError(f"cannot listen on {host}:{port}; try another --port ({error})") from error


def _name(model_file: Path) -> str:
    return model_file.resolve().parent.name if model_file.name == "model" else model_file.name
