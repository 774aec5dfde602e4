"""What the owner asks of the server: who may use it, how it looks, and what it keeps."""

import re
from dataclasses import dataclass
from ipaddress import ip_network
from urllib.parse import urlsplit

from cdg_parlai.core.errors import CdgError
from cdg_parlai.core.settings import SETUP, Setting, Settings, at_least

_USUAL_PORTS = {"http": 80, "https": 443}


@dataclass(frozen=True)
class Site(Settings):
    sites: str = Setting("", SETUP).means(
        "The websites whose pages may call the server, such as https://shop.example, with commas."
    )
    public: bool = Setting(False, SETUP).means("Let visitors of --sites chat without a key.")
    bot_name: str = Setting("Help", SETUP).means("The widget's title.")
    greeting: str = Setting("Hello! What would you like to know?", SETUP).means(
        "The widget's first message."
    )
    colour: str = Setting("#2456c4", SETUP).means("The widget's colour.")
    turns_per_minute: int = Setting(12, SETUP, within=at_least(1)).means("For each visitor.")
    proxies: str = Setting("127.0.0.1,::1", SETUP).means(
        "The addresses or networks of your proxies, whose X-Forwarded-For is believed."
    )
    log: str | None = Setting(None, SETUP).means("Keep turns and thumbs in this SQLite file.")
    log_days: float = Setting(30.0, SETUP, within=(0.001, 36_500)).means("How long a turn is kept.")

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self.origins and self.public:
            raise CdgError("--public needs your websites, as in --sites https://shop.example")
        if not re.fullmatch("#([0-9a-fA-F]{3}){1,2}", self.colour):
            raise CdgError(f'--colour is "{self.colour}"; it should be like "#2f6b3f", in quotes')
        for proxy in self.trusted_proxies:
            try:
                ip_network(proxy)
            except ValueError:
                raise CdgError(
                    f'--proxies has "{proxy}"; each should be like 10.0.0.5 or 172.17.0.0/16'
                ) from None

    @property
    def origins(self) -> list[str]:
        """As a browser names them."""
        return list(map(_origin, _items(self.sites)))

    @property
    def trusted_proxies(self) -> list[str]:
        return _items(self.proxies)

    def check_key(self, api_key: str | None) -> None:
        if not api_key and (self.public or self.log):
            asked = "--public" if self.public else "--log"
            raise CdgError(f"{asked} needs a key for the owner; set $CDG_API_KEY or --api-key")
        if api_key and not (api_key.isascii() and api_key.isprintable()):
            raise CdgError("the API key should be plain ASCII, or clients cannot send it")


def _items(text: str) -> list[str]:
    return text.replace(",", " ").split()


def _origin(site: str) -> str:
    try:
        parts = urlsplit(site)
        host, port = (parts.hostname or "").encode("idna").decode(), parts.port
        usual = _USUAL_PORTS[parts.scheme]
    except (ValueError, KeyError):
        host = ""
    if not re.fullmatch(r"[\w.:-]+", host) or parts.path.strip("/"):
        raise CdgError(f'--sites has "{site}"; each should be like https://shop.example, no more')
    host = f"[{host}]" if ":" in host else host
    return f"{parts.scheme}://{host}" + (f":{port}" if port not in (None, usual) else "")
