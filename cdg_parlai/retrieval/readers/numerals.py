"""The number of a list's item, as the list shows it."""

_ROMAN = {1000: "m", 900: "cm", 500: "d", 400: "cd", 100: "c", 90: "xc", 50: "l", 40: "xl"}
_ROMAN |= {10: "x", 9: "ix", 5: "v", 4: "iv", 1: "i"}


def numeral(number: int, first: str) -> str:
    """In the style whose first numeral is `first`: a, A, i or I, and else in digits."""
    if first in ("a", "A") and 0 < number <= 26:
        return chr(ord(first) + number - 1)
    if first not in ("i", "I") or not 0 < number < 4000:
        return str(number)
    letters = ""
    for value, sign in _ROMAN.items():
        count, number = divmod(number, value)
        letters += sign * count
    return letters.upper() if first == "I" else letters
