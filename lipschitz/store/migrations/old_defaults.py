"""Keeps the meaning of a stored gin file when a default changes."""

from collections.abc import Mapping


def spelt_out(text: str, defaults: Mapping[str, str]) -> str:
    """Returns gin text with a line added for each of the old `defaults` that it does not bind."""
    added = [f"{key} = {value}" for key, value in defaults.items() if key not in text]
    return "\n".join([text.rstrip("\n"), *added]) + "\n"
