"""Finds the glossary's terms in a text, so that the page can explain them where they stand."""

import re
from collections.abc import Iterable
from typing import NamedTuple


class Piece(NamedTuple):
    """Some words of a text. If they are a term, `entry` is its place in the glossary."""

    text: str
    entry: int | None = None


class Terms:
    """Marks a term once a chapter, since each mark is one more stop for the Tab key."""

    def __init__(self, terms: Iterable[str]) -> None:
        # Longer terms come first, so that "debiased W1" is not taken for "W1".
        ordered = sorted(enumerate(terms), key=lambda entry: -len(entry[1]))
        groups = (f"(?P<entry{place}>{re.escape(term)})" for place, term in ordered)
        # A word after a dot is part of a setting's name, as in Training.steps.
        self._pattern = re.compile(rf"(?<![\w.])(?:{'|'.join(groups)})s?(?!\w)", re.IGNORECASE)
        self._marked: set[int] = set()

    def begin_chapter(self) -> None:
        """Lets every term be marked again."""
        self._marked.clear()

    def pieces(self, text: str) -> list[Piece]:
        """Splits a text around the terms that this chapter has not yet marked."""
        pieces = []
        start = 0
        for match in self._pattern.finditer(text):
            entry = _entry(match)
            if entry is not None and entry not in self._marked:
                self._marked.add(entry)
                pieces += [Piece(text[start : match.start()]), Piece(match[0], entry)]
                start = match.end()
        return [*pieces, Piece(text[start:])]

    def first_in(self, text: str) -> int | None:
        """Returns the place in the glossary of a text's first term, if it has one."""
        match = self._pattern.search(text)
        return _entry(match) if match else None


def _entry(match: re.Match[str]) -> int | None:
    return int(match.lastgroup.removeprefix("entry")) if match.lastgroup else None
