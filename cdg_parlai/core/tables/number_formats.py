"""A workbook's number or date as the text that its cell shows."""

import datetime
import re
from decimal import ROUND_HALF_UP, Context, Decimal

_DIGITS = re.compile(r"[#0?][#0?,]*(?:\.[#0?]*,*)?|\.[#0?]+")
_TOKEN = re.compile(rf'"[^"]*"|[\\_*].|\[[^\]]*\]|{_DIGITS.pattern}|.')
_SCIENTIFIC_OR_FRACTION = re.compile(r"[eE][+-]|[#?0]/|General|@")
_EXACT = Context(prec=400, rounding=ROUND_HALF_UP)


def shown(value: object, code: str) -> str:
    """`code` is the cell's number format. A date is year-month-day, which nobody misreads."""
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, int | float):
        return _number(Decimal(f"{value:.15g}" if isinstance(value, float) else value), code)
    if isinstance(value, datetime.datetime | datetime.time):
        text = value.replace(microsecond=0).isoformat().replace("T", " ")
        return (
            text.removesuffix(" 00:00:00") if "h" not in code.lower() else text.removesuffix(":00")
        )
    return "" if value is None else str(value)


def _number(value: Decimal, code: str) -> str:
    sections = code.split(";")  # for a positive number, a negative one and zero
    index = 1 if value < 0 else 2 if value == 0 else 0
    has_own_section = index < len(sections) and bool(re.search("[0#]", sections[index]))
    tokens = _TOKEN.findall(sections[index if has_own_section else 0])
    runs = [token for token in tokens if _DIGITS.fullmatch(token)]
    bare = "".join(token for token in tokens if token[0] not in '"\\[')
    if not runs or _SCIENTIFIC_OR_FRACTION.search(bare):
        return f"{value:f}"
    sign = "-" if value < 0 and not has_own_section else ""
    number = _rounded(abs(value) * 100 ** tokens.count("%"), "".join(runs))
    parts = []
    for token in reversed(tokens):  # the digits of "000-0000" fill its runs from the right
        if _DIGITS.fullmatch(token):
            start = max(len(number) - len(runs.pop()), 0) * bool(runs)
            parts.append(number[start:])
            number = number[:start]
        else:
            parts.append(_literal(token))
    return sign + "".join(reversed(parts)).strip()


def _rounded(value: Decimal, digits: str) -> str:
    thousands = len(digits) - len(digits.rstrip(","))  # each closing comma divides by 1,000
    whole, _, decimals = digits.rstrip(",").partition(".")
    value = _EXACT.quantize(value / 1000**thousands, Decimal(10) ** -len(decimals))
    before, _, after = format(value, ",f" if "," in whole else "f").partition(".")
    after = after.rstrip("0").ljust(decimals.count("0"), "0")
    return before.zfill(whole.count("0")) + ("." + after if after else "")


def _literal(token: str) -> str:
    if token.startswith("["):  # a colour, or a currency such as [$£-809]
        return token[2:-1].partition("-")[0] if token.startswith("[$") else ""
    return "" if token[0] in "_*" else token.strip('"').removeprefix("\\")
