"""For a table: each column's distribution, and the correlations, real beside generated."""

import functools
from collections.abc import Iterator

import numpy as np
import pandas as pd

from lipschitz.analysis import columns
from lipschitz.analysis.comparison import Comparison
from lipschitz.data import summary
from lipschitz.data.summary import Summary
from lipschitz.reporting import rows
from lipschitz.reporting.chapters.selection import MedianRun, Shown
from lipschitz.reporting.document import Figure
from lipschitz.reporting.drawings import samples
from lipschitz.reporting.drawings.marks import Element

_MOST_MARGINALS = 16
_MOST_CORRELATED = 20
_MOST_CATEGORIES = 8


def figures(study: Comparison, shown: Shown, medians: list[MedianRun]) -> Iterator[Figure]:
    """Yields the marginals, and the correlations if a scatter plot does not show them all."""
    yield marginals(study, shown, medians)
    if medians[0].space.categorical.count(False) > 2:
        yield _correlations(shown, medians)


def marginals(
    study: Comparison, shown: Shown, medians: list[MedianRun], most: int = _MOST_MARGINALS
) -> Figure:
    """Returns the distributions of the columns that the arms get most wrong."""
    places = worst_columns(medians)[:most]
    tables = [real_shares(medians[0], places)]
    tables += [shares(medians[0], x.arm, x.arrays["samples"], places) for x in medians]
    caption = (
        "Each column in its own units, from the one that the arms get most wrong: real data in "
        "grey, and each arm's median seed as a line, which should follow the grey. The outer bins "
        "also hold all that lies beyond them, and missing numbers are in none."
    )
    caption += _how_many(len(places), len(medians[0].space.categorical)) + shown.where
    draw = functools.partial(samples.marginals, arms=study.arms)
    return Figure(f"marginals{shown.suffix}", rows.joined(tables), draw, caption)


def worst_columns(medians: list[MedianRun]) -> list[int]:
    """Returns the places of the columns, from the one whose distribution is most wrong."""
    tables = [_flat(median.arrays["samples"]) for median in medians]
    histograms = _real(medians[0]).histograms
    return list(columns.worst_shaped(medians[0].space.categorical, histograms, *tables))


def real_shares(first: MedianRun, places: list[int]) -> pd.DataFrame:
    """Returns a row for each bin of some columns, with the real rows' share."""
    real = _real(first)
    bins = [_bins(first, real, place, real.histograms[place].shares) for place in places]
    return pd.concat(rows.part(rows.REAL_DATA, Element.REAL, **column) for column in bins)


def shares(first: MedianRun, arm: str, examples: np.ndarray, places: list[int]) -> pd.DataFrame:
    """Returns the same for an arm's examples, in the bins of the `first` run's real data."""
    real = _real(first)
    table = _flat(examples)
    bins = [_bins(first, real, x, real.histograms[x].of(table[:, x])) for x in places]
    return pd.concat(rows.part(arm, Element.GENERATED, **column) for column in bins)


def _bins(first: MedianRun, real: Summary, place: int, values: np.ndarray) -> dict[str, object]:
    """Categories come from the commonest in the real data on, and the rarest share a bin."""
    edges = real.histograms[place].edges
    names = None
    if first.space.categorical[place]:
        words = first.space.encodings[place].categories
        order = np.argsort(-real.histograms[place].shares, kind="stable")
        names = [words[code] for code in order[:_MOST_CATEGORIES]]
        if len(words) > _MOST_CATEGORIES:
            names[-1] = "(others)"
        values = np.add.reduceat(values[order], range(len(names)))
        edges = np.arange(len(names) + 1) - 0.5
    return {
        "panel": place + 1,
        "column": first.space.column_names[place],
        "category": names,
        "low": edges[:-1],
        "high": edges[1:],
        "percent": 100 * values,
    }


def _correlations(shown: Shown, medians: list[MedianRun]) -> Figure:
    space = medians[0].space
    real = _real(medians[0])
    numeric = np.flatnonzero(np.logical_not(space.categorical))
    generated = [_flat(median.arrays["samples"])[:, numeric] for median in medians]
    chosen = columns.worst_correlated(real.correlations, *generated)[:_MOST_CORRELATED]
    names = [space.column_names[place] for place in numeric[chosen]]
    pairs = {"x": np.tile(names, len(names)), "y": np.repeat(names, len(names))}
    cells = real.correlations[np.ix_(chosen, chosen)].ravel()
    tables = [rows.part(rows.REAL_DATA, Element.REAL, panel=rows.REAL_DATA, **pairs, value=cells)]
    for median, table in zip(medians, generated, strict=True):
        cells = summary.correlations(table[:, chosen]).ravel()
        tables.append(
            rows.part(median.arm, Element.GENERATED, panel=median.title, **pairs, value=cells)
        )
    caption = (
        f"Correlations between the columns of numbers, in {real.count:,} real rows and in "
        f"{len(generated[0]):,} of each arm's median seed, from the column that the arms get most "
        "wrong. A good generator repeats the first pattern. Grey marks a constant column."
    )
    caption += _how_many(len(names), len(numeric)) + shown.where
    return Figure(f"correlations{shown.suffix}", rows.joined(tables), samples.correlations, caption)


def _real(median: MedianRun) -> Summary:
    return Summary(median.arrays)


def _flat(examples: np.ndarray) -> np.ndarray:
    return examples.reshape(len(examples), -1)


def _how_many(shown: int, total: int) -> str:
    return f" These are the worst {shown} of {total:,} columns." if shown < total else ""
