"""Keeps a category that only one row, or one person, has from giving an identifier away.

A run stores the names of all categories, and samples repeat them.
"""

import dataclasses
from collections.abc import Collection

import numpy as np

from lipschitz.data import storage
from lipschitz.data.columns import Column
from lipschitz.data.files import identifiers
from lipschitz.data.files.base import Content
from lipschitz.data.files.selection import Field, Selection
from lipschitz.data.files.survey import Kind

OTHER = "(other)"
_FEWEST_PEOPLE = 10
_NEARLY_ALL = 0.9


def concealed(content: Content, selection: Selection, people: Collection[np.ndarray]) -> Content:
    """Returns a table without such categories. `people` has each repeating identifier's codes."""
    fields = [field for field in selection.used if field is not selection.label]
    for place, field in reversed(list(enumerate(fields))):
        column = selection.used[field]
        if not column.categories or selection.is_asked_for(field):
            continue
        lone = {word for word, times in field.survey.words.items() if times == 1}
        names_people = False
        for codes in people:
            own = _of_one_person(content, place, codes)
            lone.update(own)
            names_people |= _is_one_each(field, len(own), codes.max() + 1)
        if names_people and len(content.columns) > 1:
            note = selection.left_out(field, Kind.IDENTIFIERS)
            content = content.without_column(place).skipping(note)
        elif telling := _telling(column, lone):
            content = _pooled(content, place, telling).skipping(
                f"In the column {field.name!r}, categories that could name someone are read as "
                f"{OTHER!r}. To keep them, bind {selection.as_categories(field)}."
            )
    return content


def _of_one_person(content: Content, place: int, codes: np.ndarray) -> list[str]:
    """Returns the categories that only one person's rows have."""
    categories = content.kinds[place].categories
    values = np.concatenate([x[:, place].astype(int) for x in storage.blocks(content.examples)])
    # A row without an identifier is a person of its own.
    who = np.where(codes >= 0, codes, -1 - np.arange(len(codes)))
    pairs = np.unique(who * len(categories) + values)
    owners = np.bincount(pairs % len(categories), minlength=len(categories))
    return [categories[code] for code in np.flatnonzero(owners == 1)]


def _is_one_each(field: Field, lone: int, people: int) -> bool:
    """Whether nearly each person has a category of their own, which is then one more name."""
    if people < _FEWEST_PEOPLE or identifiers.is_named_as_a_thing(field.name):
        return False
    return _NEARLY_ALL * people <= lone <= people / _NEARLY_ALL


def _telling(column: Column, lone: set[str]) -> set[str]:
    """Returns the categories that could name someone."""
    # Beside "New York" and "Los Angeles", two words with capitals are one more town.
    shared = set(column.categories) - lone
    names_are_usual = any(map(identifiers.may_be_a_full_name, shared))
    telling = set(filter(identifiers.is_unmistakable, shared))
    telling.update(filter(identifiers.mentions_someone, lone))
    if not names_are_usual:
        telling.update(filter(identifiers.may_be_a_full_name, lone))
    return telling


def _pooled(content: Content, place: int, hidden: set[str]) -> Content:
    """Returns a table in which one category stands for all of `hidden`."""
    before = content.kinds[place].categories
    after = [*(word for word in before if word not in hidden and word != OTHER), OTHER]
    new_codes = np.array([after.index(OTHER if word in hidden else word) for word in before])

    def recoded(block: np.ndarray) -> np.ndarray:
        block = block.copy()
        block[:, place] = new_codes[block[:, place].astype(int)]
        return block

    kinds = list(content.kinds)
    kinds[place] = Column(categories=tuple(after))
    examples = storage.collect(map(recoded, storage.blocks(content.examples)))
    return dataclasses.replace(content, examples=examples, kinds=tuple(kinds))
