"""Small pieces of wording, and text that must stay text."""

import re
from collections.abc import Iterable, Mapping

# A spreadsheet takes these for an amount, such as -$12.50, or for a dash, and runs nothing.
_HARMLESS = re.compile(
    r"[-+]? ?[$\u00a3\u00a5\u20ac\u20b9]? ?[\d.,]+ ?[$\u00a3\u00a5\u20ac\u20b9%]?|-+"
)


def count(number: int, noun: str) -> str:
    """Returns "1 seed" or "2,000 steps"."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def size(bytes_: float) -> str:
    """Returns "2.5 MiB" or "1.0 GiB"."""
    return f"{bytes_ / 2**30:,.1f} GiB" if bytes_ >= 2**30 else f"{bytes_ / 2**20:.1f} MiB"


def duration(seconds: float) -> str:
    """Returns "45s", "4m30s", "20m" or "1h20m", as a command takes it. It is rounded to suit."""
    unit = 1 if seconds < 60 else 10 if seconds < 600 else 60
    minutes, rest = divmod(max(round(seconds / unit), 1) * unit, 60)
    hours, minutes = divmod(minutes, 60)
    parts = zip((hours, minutes, rest), "hms", strict=True)
    return "".join(f"{amount}{letter}" for amount, letter in parts if amount)


def listing(items: Iterable[object], conjunction: str = "and", most: int | None = None) -> str:
    """Returns "a", "a and b" or "a, b and c"; of more than `most` items, "a, b and 5 more"."""
    words = [str(item) for item in items]
    if most is not None and len(words) > most:
        shown = max(most - 1, 1)
        words[shown:] = [f"{len(words) - shown} more"]
    return f" {conjunction} ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def short(value: object) -> str:
    """Returns a setting's value, with 10.0 as "10"."""
    return f"{value:g}" if isinstance(value, float) else str(value)


def assignments(values: Mapping[str, object]) -> str:
    """Returns "Mlp.depth=3, Training.data=Digits"."""
    return ", ".join(f"{key}={short(value)}" for key, value in values.items())


def spreadsheet_safe(cell: object) -> object:
    """Puts an apostrophe before text that a spreadsheet would run as a formula."""
    if not isinstance(cell, str) or not cell.lstrip(" ").startswith(tuple("=+-@\t\r")):
        return cell
    if _HARMLESS.fullmatch(cell):
        return cell
    try:
        float(cell)
    except ValueError:
        return f"'{cell}"
    return cell
