"""Which of a table's columns are used, and as what."""

import dataclasses
from collections.abc import Sequence
from pathlib import Path

from lipschitz.data.columns import Column
from lipschitz.data.files import numbers
from lipschitz.data.files.base import MOST_CATEGORIES, Options
from lipschitz.data.files.grids import Grid
from lipschitz.data.files.layout import Layout
from lipschitz.data.files.survey import Kind, Survey
from lipschitz.errors import InputError, suggestion
from lipschitz.text import listing

_LONGEST_SUGGESTION = 50


@dataclasses.dataclass(frozen=True)
class Field:
    """A column of the file: its place in a row, its number from 1, its name and its survey."""

    place: int
    number: int
    name: str
    survey: Survey


class Selection:
    """Applies `FileData.columns`, `.exclude`, `.categorical` and `.label` to a surveyed table.

    Attributes:
        used: The fields that are read, the label's too, each with what is known of it.
        label: The field of the classes, if there is one.
        skipped: Notes on the fields that are left out unasked.
    """

    def __init__(
        self, path: Path, grid: Grid, layout: Layout, surveys: list[Survey], options: Options
    ) -> None:
        self._path, self._options, self.skipped = path, options, list[str]()
        places = [n for n, name in enumerate(layout.names) if name or surveys[n].words]
        self._fields = fields = [
            Field(place, number, layout.names[place] or f"column {number}", surveys[place])
            for number, place in enumerate(places, 1)
        ]
        wanted, excluded = self._named("columns"), self._named("exclude")
        self.label = next(iter(self._named("label")), None)
        asked = [*self._named("categorical"), *self._named("label")]
        if both := next((field for field in asked if field in excluded), None):
            raise InputError(f"{path}: {both.name!r} is excluded, but used.", "FileData.exclude")
        chosen = [field for field in wanted or fields if field not in excluded]
        chosen += [field for field in asked if field not in chosen]
        unnamed_first = layout.header and len(fields) > 1 and not layout.names[places[0]]
        if unnamed_first and fields[0] in chosen and fields[0] not in (*wanted, *asked):
            chosen.remove(fields[0])
            self.skipped.append("Skipped the first column, which has no name, as row labels.")
        kinds = {
            field: Kind.CATEGORIES
            if field in asked
            or (field.place in grid.categorical and not field.survey.is_too_varied)
            else self._kind(field, is_wanted=bool(wanted))
            for field in chosen
        }
        modelled = (Kind.NUMBERS, Kind.CATEGORIES)
        self.used = {x: self._column(x, kind) for x, kind in kinds.items() if kind in modelled}
        self.skipped += [self._left_out(x, kind) for x, kind in kinds.items() if x not in self.used]
        if not self.used.keys() - {self.label}:
            raise InputError(" ".join([f"{path} has no column to model.", *self.skipped]))

    def _kind(self, field: Field, *, is_wanted: bool) -> Kind:
        kind = field.survey.kind(skip_bad=self._options.skip_bad)
        if is_wanted:
            return kind if kind in (Kind.NUMBERS, Kind.NOTHING) else Kind.CATEGORIES
        as_they_are = self._options.scaling == "standard"
        if kind is Kind.NUMBERS and not as_they_are and field.survey.numbers_rows(field.name):
            return Kind.IDENTIFIERS
        return kind

    def _column(self, field: Field, kind: Kind) -> Column:
        survey = field.survey
        missing = [] if self._options.skip_bad else [x for x, _ in survey.missing.most_common()]
        if kind is Kind.NUMBERS:
            return Column(missing=missing[0] if missing else None)
        if survey.is_too_varied:
            raise InputError(
                f"{self._path}: the column {field.name!r} has over {MOST_CATEGORIES:,} different "
                "values, which are too many for categories. Leave it out, or group its values."
            )
        return Column(categories=tuple(sorted([*survey.words, *missing], key=_order)))

    def _left_out(self, field: Field, kind: Kind) -> str:
        note = f"Left out the column {field.name!r}, which holds {kind}."
        if kind is Kind.NOTHING:
            return note
        if field.survey.kind(skip_bad=self._options.skip_bad) is Kind.NUMBERS:
            every = [x for x in self._fields if x is field or x in self.used]
            example = f" = {self.spelt(every)}" * (len(every) <= _LONGEST_SUGGESTION)
            return f"{note} To keep it, name it in FileData.columns{example}."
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
        given, setting = getattr(self._options, option), f"FileData.{option}"
        items = given if isinstance(given, list) else [] if given is None else [given]
        chosen: list[Field] = []
        for item in items:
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

    def unit_notes(self) -> list[str]:
        """Says which columns lose a currency's sign or a per cent sign."""
        names = [
            repr(x.name) for x, c in self.used.items() if x.survey.has_units and not c.categories
        ]
        return [f"Read {listing(names)} as numbers, without their units."] if names else []


def _order(word: str) -> tuple[float, str]:
    """Numbers come first, by their size."""
    value = numbers.parse(word, ".")
    return (float("inf") if value is None else value), word
