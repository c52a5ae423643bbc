"""The parts of a report. Their text is data: nothing in it is read as markup."""

import dataclasses
import math

import matplotlib.figure
import pandas as pd


@dataclasses.dataclass(frozen=True)
class Heading:
    """A chapter's title."""

    text: str
    new_page: bool = False


@dataclasses.dataclass(frozen=True)
class Paragraph:
    """Running text. A warning stands out in a box."""

    text: str
    warning: bool = False


@dataclasses.dataclass(frozen=True)
class Points:
    """Sentences in a list."""

    items: list[str]


@dataclasses.dataclass(frozen=True)
class Glossary:
    """Terms with their meanings, in small print."""

    entries: list[tuple[str, str]]


@dataclasses.dataclass(frozen=True)
class Listing:
    """Text in a fixed-width font."""

    text: str


@dataclasses.dataclass(frozen=True)
class Figure:
    """A drawing, which is also saved as figures/NAME.pdf and .svg, with its data as .csv.

    Attributes:
        data: The numbers behind it. By default they are read from its lines, points and bars.
    """

    name: str
    drawing: matplotlib.figure.Figure
    caption: str
    data: pd.DataFrame | None = None


@dataclasses.dataclass(frozen=True)
class Table:
    """A table, which is also saved in full as tables/NAME.csv and tables/NAME.tex.

    Attributes:
        bold: The cells that stand out, each by its row and column, counted from 0.
    """

    name: str
    rows: pd.DataFrame
    caption: str
    most_rows: int = 120
    bold: frozenset[tuple[int, int]] = frozenset()


Block = Heading | Paragraph | Points | Glossary | Listing | Figure | Table


def number(value: float, digits: int = 3) -> str:
    """Returns a measured value with `digits` significant digits, and a true minus sign."""
    if math.isnan(value):
        return "\N{EN DASH}"
    if math.isinf(value):
        text = f"{value}".replace("inf", "\N{INFINITY}")
    elif value == 0:
        text = "0"
    elif 10 ** (digits - 1) <= abs(value) < 1e7:
        text = f"{value:,.0f}"
    else:
        text = f"{value:#.{digits}g}".replace(".e", "e").rstrip(".")
    return text.replace("-", "\N{MINUS SIGN}")


def cell_text(value: object) -> str:
    """Returns a table's cell as it is printed."""
    return number(value) if isinstance(value, float) else str(value)
