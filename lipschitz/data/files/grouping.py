"""Finds the rows of a table that are about the same person, and so must stay in one split."""

from collections.abc import Sequence

import numpy as np

from lipschitz.data.files import identifiers, numbers, special_values
from lipschitz.data.files.numbers import Cell
from lipschitz.data.files.selection import Field, Selection
from lipschitz.data.groups import find_groups
from lipschitz.data.splitting import split_rows
from lipschitz.errors import InputError
from lipschitz.text import listing

Codes = dict[tuple[Field, ...], np.ndarray]  # for some fields, a code for each row, or -1


class Keys:
    """Collects the columns whose equal cells mark a group, in eight bytes for each cell."""

    def __init__(self, selection: Selection) -> None:
        self._selection = selection
        fields = [field for field in selection.identifiers if field is not selection.label]
        if selection.group and selection.group not in fields:
            fields.append(selection.group)
        self._hashes: dict[Field, list[np.ndarray]] = {field: [] for field in fields}

    def add(self, columns: Sequence[Sequence[Cell]], kept: np.ndarray) -> None:
        """Takes some rows' cells by column, and whether each of those rows is kept."""
        for field, parts in self._hashes.items():
            words = map(str.lower, map(numbers.as_category, columns[field.place]))
            parts.append(np.fromiter(map(hash, words), np.int64, len(kept))[kept])

    def repeating(self) -> Codes:
        """Returns those in which a value recurs. Given names and surnames count together."""
        found: Codes = {}
        name_parts = {}
        for field in list(self._hashes):
            hashes = np.concatenate(self._hashes.pop(field))
            known = ~np.isin(hashes, _placeholders(field))
            if identifiers.is_part_of_a_name(field.name) and field is not self._selection.group:
                name_parts[field] = _numbered(hashes, known)
            elif _repeats(hashes[known]):
                found[field,] = _numbered(hashes, known)
        if name_parts:
            codes = _combined(list(name_parts.values()))
            if _repeats(codes[codes >= 0]):
                found[tuple(name_parts)] = codes
        return found


def chosen(repeating: Codes, group: Field | None) -> tuple[tuple[np.ndarray, ...], list[str]]:
    """Returns the codes that group the rows, and notes that say which they are."""
    if group:
        if (group,) not in repeating:
            return (), [f"No two rows have the same {group.name!r}, so it groups none."]
        return (repeating[group,],), [f"The rows of one {group.name!r} stay in one split."]
    # Customers and the staff who served them may link all rows, so the finest column goes first.
    taken: Codes = {}
    notes = []
    for fields, codes in sorted(repeating.items(), key=lambda item: -item[1].max()):
        if _leaves_a_split([*taken.values(), codes]):
            taken[fields] = codes
        else:
            notes.append(
                f"The rows of one {_names(fields)} may be in different splits, since too few "
                "groups would be left if they stayed together."
            )
    if taken:
        names = listing(map(_names, taken)).replace(" and ", " or ")
        notes.append(
            f"The rows of one {names} stay in one split. To group by another column, name it with "
            "FileData.group, or bind that to False for none."
        )
    return tuple(taken.values()), notes


def _names(fields: tuple[Field, ...]) -> str:
    return " with ".join(repr(field.name) for field in fields)


def _leaves_a_split(identities: list[np.ndarray]) -> bool:
    count = len(identities[0])
    all_different = np.arange(count)[:, np.newaxis]  # copies are looked for later
    groups = find_groups(all_different, identities)
    try:
        split_rows(count, groups)
    except InputError:
        return False
    return groups is None or 2 * np.bincount(groups).max() <= count


def _placeholders(field: Field) -> list[int]:
    """Returns the hashes of a field's words for nobody, such as "" and "unknown"."""
    words = [*numbers.MISSING, *filter(special_values.says_no_value, field.survey.texts)]
    return [hash(word.lower()) for word in words]


def _combined(parts: list[np.ndarray]) -> np.ndarray:
    """Returns codes that are equal where those of all parts are."""
    codes = parts[0]
    for part in parts[1:]:
        pairs = (codes.astype(np.int64) << 32) + part
        codes = _numbered(pairs, (codes >= 0) | (part >= 0))
    return codes


def _repeats(values: np.ndarray) -> bool:
    ordered = np.sort(values)
    return bool((ordered[1:] == ordered[:-1]).any())


def _numbered(values: np.ndarray, known: np.ndarray) -> np.ndarray:
    """Numbers values as they first appear, since Python's hashes differ between processes."""
    _, firsts, places = np.unique(values[known], return_index=True, return_inverse=True)
    codes = np.full(len(values), -1, np.int32)
    codes[known] = firsts.argsort().argsort()[places]
    return codes
