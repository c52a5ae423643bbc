"""Which of a table's columns are used, and as what."""

import dataclasses
import math
from collections.abc import Sequence
from pathlib import Path

from lipschitz.data.columns import Column
from lipschitz.data.files import numbers, special_values, units
from lipschitz.data.files.base import MOST_CATEGORIES, Options
from lipschitz.data.files.grids import Grid
from lipschitz.data.files.layout import Layout
from lipschitz.data.files.survey import Kind, Survey
from lipschitz.errors import InputError, suggestion

_LONGEST_SUGGESTION = 50


@dataclasses.dataclass(frozen=True)
class Field:
    """A column of the file: its place in a row, its number from 1, its name and its survey."""

    place: int
    number: int
    name: str
    survey: Survey


class Selection:
    """Applies `FileData.columns`, `.exclude`, `.categorical`, `.label` and `.group` to a table.

    Attributes:
        used: The fields that are read, the label's too, each with what is known of it.
        label: The field of the classes, if there is one.
        group: The field that the user has named to group the rows, if any.
        identifiers: The fields that say who a row is about, whether they are used or not.
        skipped: Notes on what is left out unasked. They quote no cell.
    """

    def __init__(
        self, path: Path, grid: Grid, layout: Layout, surveys: list[Survey], options: Options
    ) -> None:
        self._path = path
        self._grid = grid
        self._options = options
        self.skipped: list[str] = []
        places = [n for n, name in enumerate(layout.names) if name or surveys[n].words]
        self._fields = [
            Field(place, number, layout.names[place] or f"column {number}", surveys[place])
            for number, place in enumerate(places, 1)
        ]
        self.label = next(iter(self._named("label")), None)
        self.group = next(iter(self._named("group")), None)
        if self.group and self.group is self.label:
            raise InputError(
                f"{path}: {self.group.name!r} cannot be both the label and the group, since no "
                "class of the test split would then be trained on.",
                "FileData.group",
            )
        self.identifiers = [field for field in self._fields if field.survey.has_identifiers]
        self._wanted = self._named("columns")
        self._categorical = [*self._named("categorical"), *self._named("label")]
        kinds = {field: self._kind(field) for field in self._chosen(layout)}
        modelled = (Kind.NUMBERS, Kind.CATEGORIES)
        self.used = {x: self._column(x, kind) for x, kind in kinds.items() if kind in modelled}
        self.skipped += [self.left_out(x, kind) for x, kind in kinds.items() if x not in self.used]
        if not self.used.keys() - {self.label}:
            raise InputError(" ".join([f"{path} has no column to model.", *self.skipped]))

    def is_asked_for(self, field: Field) -> bool:
        """Whether the user has named a field as one to be modelled."""
        return field in self._wanted or field in self._categorical

    def _chosen(self, layout: Layout) -> list[Field]:
        """Returns the fields that are modelled if they hold numbers or categories."""
        excluded = self._named("exclude")
        if both := next((field for field in self._categorical if field in excluded), None):
            raise InputError(
                f"{self._path}: {both.name!r} is excluded, but used.", "FileData.exclude"
            )
        unasked = [field for field in self._fields if field is not self.group]
        chosen = [field for field in self._wanted or unasked if field not in excluded]
        chosen += [field for field in self._categorical if field not in chosen]
        if self.group and self.is_asked_for(self.group) and not self._wanted:
            chosen.sort(key=lambda field: field.place)
        if layout.header and len(self._fields) > 1:
            first = self._fields[0]
            if not layout.names[first.place] and first in chosen and not self.is_asked_for(first):
                chosen.remove(first)
                self.skipped.append("Skipped the first column, which has no name, as row labels.")
        return chosen

    def _kind(self, field: Field) -> Kind:
        survey = field.survey
        if field in self._categorical:
            return Kind.CATEGORIES
        kind = survey.kind(skip_bad=self._options.skip_bad)
        if field in self._wanted and kind is not Kind.NOTHING:
            return Kind.NUMBERS if self._can_be_numbers(field) else Kind.CATEGORIES
        is_stored_so = field.place in self._grid.categorical and not survey.is_too_varied
        if is_stored_so and kind is not Kind.IDENTIFIERS:
            return Kind.CATEGORIES
        return kind

    def _can_be_numbers(self, field: Field) -> bool:
        survey = field.survey
        if survey.has_identifiers and any(word.count(".") > 1 for word in survey.words):
            return False  # an IP address could be read as a number with grouped thousands
        if survey.is_too_varied:
            return survey.is_mostly_numbers
        is_stored_as_categories = field.place in self._grid.categorical
        return not is_stored_as_categories and survey.holds_numbers(skip_bad=self._options.skip_bad)

    def _column(self, field: Field, kind: Kind) -> Column:
        survey = field.survey
        missing = [] if self._options.skip_bad else [x for x, _ in survey.missing.most_common()]
        if kind is Kind.NUMBERS:
            return self._of_numbers(field, missing)
        if survey.is_too_varied:
            raise InputError(
                f"{self._path}: the column {field.name!r} has over {MOST_CATEGORIES:,} different "
                "values, which are too many for categories. Leave it out, or group its values."
            )
        return Column(categories=tuple(sorted([*survey.words, *missing], key=_order)))

    def _of_numbers(self, field: Field, missing: list[str]) -> Column:
        if clash := units.clash(field.survey):
            raise InputError(
                f"{self._path}: the column {field.name!r} has both {clash[0]} and {clash[1]}, "
                "which may be in different units. Write all its numbers one way, or leave it out "
                f"with FileData.exclude = {self.spelt([*self._named('exclude'), field])}."
            )
        if field.survey.lone_limits and not self._options.skip_bad:
            missing = [*missing, ""]
            self.skipped.append(
                f"In the column {field.name!r}, a limit that only one row has is read as a missing "
                "value, since it could give that row away."
            )
        specials = tuple(map(special_values.of_word, field.survey.special_words))
        return Column(missing=missing[0] if missing else None, specials=specials)

    def left_out(self, field: Field, kind: Kind) -> str:
        """Returns the note on a field that is not modelled, which says how to keep it."""
        note = f"Left out the column {field.name!r}, which holds {kind}."
        if kind is Kind.NOTHING:
            return note
        if self._can_be_numbers(field):
            every = [x for x in self._fields if x is field or x in self.used]
            if len(every) > _LONGEST_SUGGESTION:
                return f"{note} To keep it, name it in FileData.columns."
            return f"{note} To keep it, name it in FileData.columns = {self.spelt(every)}."
        if field.survey.is_too_varied:
            return f"{note} With over {MOST_CATEGORIES:,} different values, it cannot be kept."
        return f"{note} To keep it as categories, bind {self.as_categories(field)}."

    def as_categories(self, field: Field) -> str:
        """Returns the binding that makes a field one of categories."""
        return f"FileData.categorical = {self.spelt([*self._named('categorical'), field])}"

    def spelt(self, fields: Sequence[Field]) -> list[str | int]:
        """Returns how to name some fields in a binding."""
        names = [field.name for field in self._fields]
        return [x.name if names.count(x.name) == 1 else x.number for x in fields]

    def _named(self, option: str) -> list[Field]:
        given = getattr(self._options, option)
        setting = f"FileData.{option}"
        if given is None or (option == "group" and given is False):
            return []
        chosen: list[Field] = []
        for item in given if isinstance(given, list) else [given]:
            found = [x for x in self._fields if item is not True and item in (x.number, x.name)]
            if not found:
                fix = suggestion(str(item), [field.name for field in self._fields[:200]])
                raise InputError(f"{self._path} has no column {item!r}. {fix}", setting)
            if len(found) > 1 or found[0] in chosen:
                raise InputError(
                    f"{self._path}: {item!r} does not pick one new column. Give numbers, from 1.",
                    setting,
                )
            chosen += found
        return chosen


def _order(word: str) -> tuple[float, str]:
    """Numbers come first, by their size. Among categories, "(1)" and "2-" are words."""
    value = (
        None if "(" in word or numbers.split(word)[0].endswith("-") else numbers.parse(word, ".")
    )
    return (math.inf if value is None else value), word
