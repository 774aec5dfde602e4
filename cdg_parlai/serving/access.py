"""Who may call a route, and how often."""

import math
import re
import secrets
import time
from collections import OrderedDict, deque
from ipaddress import IPv6Address, IPv6Network, ip_address

from fastapi import Request

from cdg_parlai.serving.limits import Refusal

_MINUTE = 60


def is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def admit_client(request: Request, api_key: str | None) -> None:
    if api_key:
        given = re.sub("(?i)^bearer +", "", request.headers.get("authorization", ""))
        if not secrets.compare_digest(given.encode(), api_key.encode()):
            raise Refusal(401, "invalid_api_key", 'send the API key as "Authorization: Bearer KEY"')
    # A foreign page can point its own name at this machine, and would then read the documents.
    elif not is_loopback(request.url.hostname or ""):
        raise Refusal(403, "forbidden_host", "use localhost, or start the server with --api-key")


def admit_visitor(request: Request, origins: list[str]) -> None:
    """Only a browser is honest about its page's site, so the rate limit holds the rest."""
    origin = request.headers.get("origin")
    is_own_page = origin is None and request.headers.get("sec-fetch-site") == "same-origin"
    if origin not in origins and not is_own_page:
        raise Refusal(403, "forbidden_site", "this website is not among the server's --sites")


class RateLimit:
    """For each visitor's address, which it forgets after a minute. For the event loop alone."""

    def __init__(self, per_minute: int) -> None:
        self._most = per_minute
        self._times: OrderedDict[str, deque[float]] = OrderedDict()  # the longest idle first

    def count(self, request: Request) -> None:
        now, visitor = time.monotonic(), _network(request.client.host if request.client else "")
        while self._times and next(iter(self._times.values()))[-1] <= now - _MINUTE:
            self._times.popitem(last=False)
        times = self._times.setdefault(visitor, deque(maxlen=self._most))
        if len(times) == self._most and (wait := math.ceil(times[0] + _MINUTE - now)) > 0:
            refusal = Refusal(429, "rate_limit_exceeded", f"try again in {wait} seconds")
            refusal.headers["Retry-After"] = str(wait)
            raise refusal
        times.append(now)
        self._times.move_to_end(visitor)


def _network(host: str) -> str:
    """One IPv6 customer has a whole /64 of addresses to choose from."""
    try:
        address = ip_address(host)
    except ValueError:
        return ""
    if not isinstance(address, IPv6Address):
        return host
    return str(address.ipv4_mapped or IPv6Network((int(address), 64), strict=False))
