"""A link in a passage is its words and then its address, as in `our form (https://a.example)`."""

import re
from urllib.parse import quote, urljoin

_SCHEME = re.compile(r"[a-z][a-z0-9+.-]*:", re.IGNORECASE)
_FOLLOWED = r"(?:https?|mailto|tel):"
_ADDRESS = re.compile(rf" \((?:{_FOLLOWED}|\.{{0,2}}/)[^\s()]+\)", re.IGNORECASE)
_RELATIVE = re.compile(r" \(\.{0,2}/[^\s()]+\)")


def address_after(words: str, address: str, base: str = "") -> str:
    """What follows a link's words: nothing, if they spell the address or nobody could follow it."""
    address = address.strip()
    if not address or address.startswith("#") or not words.strip():
        return ""
    try:
        address = quote(urljoin(base, address), safe="%/:?#[]@!$&'*+,;=~")
    except ValueError:
        return ""
    if not _SCHEME.match(address) and not address.startswith(("/", "./", "../")):
        address = f"./{address}"
    is_spelt = re.sub(rf"^{_FOLLOWED}/*|/$", "", address) in words
    return f" ({address})" if _ADDRESS.fullmatch(f" ({address})") and not is_spelt else ""


def without_addresses(text: str) -> str:
    return _ADDRESS.sub("", text)


def without_relative_addresses(text: str) -> str:
    """They lead nowhere once the words have left their page."""
    return _RELATIVE.sub("", text)


def web_address(value: object) -> str:
    """The value if a browser could open it safely, and else nothing."""
    text = value.strip() if isinstance(value, str) else ""
    return text if re.fullmatch(r"https?://[^\s\x00-\x1f\x7f-\x9f]+", text, re.IGNORECASE) else ""
