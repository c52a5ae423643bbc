"""The parts of a report. Their text is data: nothing in it is read as markup."""

import dataclasses
import math
from collections.abc import Callable

import matplotlib.figure
import numpy as np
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
class Answer:
    """The sentences with which a report opens, in larger type."""

    sentences: list[str]


@dataclasses.dataclass(frozen=True)
class Advice:
    """A sentence, and the command for a shell that goes with it. A doubt stands out in a box."""

    text: str
    command: str = ""
    is_doubt: bool = False


@dataclasses.dataclass(frozen=True)
class Points:
    """Sentences in a list."""

    items: list[str]


@dataclasses.dataclass(frozen=True)
class Glossary:
    """Terms with their meanings."""

    entries: list[tuple[str, str]]


@dataclasses.dataclass(frozen=True)
class Listing:
    """Text in a fixed-width font."""

    text: str


@dataclasses.dataclass(frozen=True)
class Figure:
    """Data and a way to draw it. It is also saved as figures/NAME.csv, .svg and .pdf.

    Attributes:
        data: All the numbers that are drawn. Each row names its `series`: an arm, or a reference.
        draw: Takes `data`. It may run in another process, so it is a function of `drawings`, with
            any labels and names bound to it by `functools.partial`.
    """

    name: str
    data: pd.DataFrame
    draw: Callable[[pd.DataFrame], matplotlib.figure.Figure]
    caption: str


@dataclasses.dataclass(frozen=True)
class Animation(Figure):
    """A figure whose rows each have a `step`, of which a slider chooses one. It is not on paper."""


@dataclasses.dataclass(frozen=True)
class Curve:
    """A logged value of one run."""

    label: str
    steps: np.ndarray
    values: np.ndarray


@dataclasses.dataclass(frozen=True)
class RunList:
    """Every run with its curves. It is not on paper.

    Attributes:
        text: Its heading.
        rows: What is said of each run.
        names: For each row, the name that the run's marks have in the figures.
        curves: For each row, the run's curves.
    """

    text: str
    rows: pd.DataFrame
    names: list[str]
    curves: list[list[Curve]]
    caption: str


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


Block = (
    Heading | Paragraph | Answer | Advice | Points | Glossary | Listing | Figure | Table | RunList
)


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
