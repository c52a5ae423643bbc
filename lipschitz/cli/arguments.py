"""Reads the values of options that are more than a number or a path."""

import re

from lipschitz.errors import InputError


def parse_duration(text: str, option: str) -> float:
    """Returns the seconds in "90", "90s", "20m" or "1h30m"."""
    number = r"\s*(\d+(?:\.\d+)?)\s*"
    match = re.fullmatch(f"(?:{number}d)?(?:{number}h)?(?:{number}m(?:in)?)?(?:{number}s?)?", text)
    parts = zip(match.groups() if match else (), (86400, 3600, 60, 1), strict=False)
    if seconds := sum(float(amount) * unit for amount, unit in parts if amount):
        return seconds
    raise InputError(f"{option} cannot be {text!r}. Write a duration such as 90s, 20m or 1h30m.")


def parse_label(text: str | None) -> str | int | bool | None:
    """Returns a value of `FileData.label`: a column's name, its number, or True."""
    if text is None:
        return None
    if text.isdecimal():
        return int(text)
    if text.lower() == "true":
        return True
    return text
