"""For a table: each column's distribution, and the correlations, real beside generated."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from lipschitz.analysis import columns
from lipschitz.analysis.comparison import Comparison
from lipschitz.data import summary
from lipschitz.data.summary import Summary
from lipschitz.reporting import style
from lipschitz.reporting.chapters.selection import MedianRun, Shown
from lipschitz.reporting.document import Figure

_MOST_MARGINALS = 16
_MOST_CORRELATED = 20
_MOST_CATEGORIES = 8


def figures(study: Comparison, shown: Shown, medians: list[MedianRun]) -> Iterator[Figure]:
    """Yields the marginals, and the correlations if a scatter plot does not show them all."""
    space = medians[0].space
    real = summary.read(medians[0].arrays)
    assert real is not None
    samples = (median.arrays["samples"] for median in medians)
    tables = [rows.reshape(len(rows), -1) for rows in samples]
    yield _marginals(study, shown, medians, real, tables)
    numeric = np.flatnonzero(np.logical_not(space.categorical))
    if len(numeric) > 2:
        yield _correlations(shown, medians, real, [table[:, numeric] for table in tables], numeric)


def _marginals(
    study: Comparison,
    shown: Shown,
    medians: list[MedianRun],
    real: Summary,
    tables: list[np.ndarray],
) -> Figure:
    space = medians[0].space
    worst = columns.worst_shaped(space.categorical, real.histograms, *tables)
    axes = style.panels(min(len(worst), _MOST_MARGINALS), 1.45 + 0.3 * any(space.categorical))
    colours = [style.colour(study.arms, median.arm) for median in medians]
    style.label(axes, "", "share (%)")
    for place, panel in zip(worst, axes, strict=False):
        histogram = real.histograms[place]
        edges = histogram.edges
        shares = 100 * np.array([histogram.shares, *(histogram.of(x[:, place]) for x in tables)])
        if space.categorical[place]:
            edges, shares = _by_category(panel, shares, space.encodings[place].categories)
        else:
            panel.locator_params(axis="x", nbins=3)
        panel.stairs(shares[0], edges, fill=True, color=style.REAL, alpha=0.3)
        for colour, generated in zip(colours, shares[1:], strict=True):
            panel.stairs(generated, edges, color=colour, lw=0.9)
        panel.set_title(style.wrapped(space.column_names[place], 22))
    style.legend(style.figure_of(axes), study.arms)
    caption = (
        "Each column in its own units, from the one that the arms get most wrong: real data in "
        "grey, and each arm's median seed as a line, which should follow the grey. The outer bins "
        "also hold all that lies beyond them, and missing numbers are in none."
    )
    caption += _how_many(len(axes), len(space.categorical)) + shown.where
    return Figure(f"marginals{shown.suffix}", style.figure_of(axes), caption)


def _by_category(
    panel: Axes, shares: np.ndarray, words: tuple[str, ...]
) -> tuple[np.ndarray, np.ndarray]:
    """Returns the edges of bins, and the shares in them, with the commonest categories first."""
    order = np.argsort(-shares[0], kind="stable")
    names = [style.clipped(words[code], 12) or "(empty)" for code in order[:_MOST_CATEGORIES]]
    if len(words) > _MOST_CATEGORIES:
        names[-1] = "(others)"
    panel.set_xticks(range(len(names)), names, size=5.5, **style.SLANTED)
    merged = np.add.reduceat(shares[:, order], range(len(names)), axis=1)
    return np.arange(len(names) + 1) - 0.5, merged


def _correlations(
    shown: Shown,
    medians: list[MedianRun],
    real: Summary,
    tables: list[np.ndarray],
    places: np.ndarray,
) -> Figure:
    """`tables` have only the columns of numbers, whose `places` among all the columns are given."""
    chosen = columns.worst_correlated(real.correlations, *tables)[:_MOST_CORRELATED]
    titles = ["real data", *(median.title for median in medians)]
    matrices = [real.correlations[np.ix_(chosen, chosen)]]
    matrices += [summary.correlations(rows[:, chosen]) for rows in tables]
    names = [medians[0].space.column_names[place] for place in places[chosen]]
    labels, data = [style.clipped(name, 14) for name in names], []
    axes = style.panels(len(titles), 2.1, sharex=True, sharey=True)
    for panel, title, values in zip(axes, titles, matrices, strict=True):
        mesh = panel.pcolormesh(values, cmap="RdBu_r", vmin=-1, vmax=1)
        ticks, size = np.arange(len(labels)) + 0.5, 6 if len(labels) < 12 else 4
        panel.set_xticks(ticks, labels, rotation=90, size=size)
        panel.set_yticks(ticks, labels, size=size)
        panel.set(title=title, ylim=(len(labels), 0), facecolor="#cccccc")
        pairs = {"x": np.tile(names, len(names)), "y": np.repeat(names, len(names))}
        data.append(
            pd.DataFrame({"series": " ".join(title.split()), **pairs, "value": values.ravel()})
        )
    figure = style.figure_of(axes)
    figure.colorbar(mesh, ax=axes, label="correlation", aspect=30).solids.set_rasterized(False)  # type: ignore[union-attr]
    caption = (
        f"Correlations between the columns of numbers, in {real.count:,} real rows and in "
        f"{len(tables[0]):,} of each arm's median seed, from the column that the arms get most "
        "wrong. A good generator repeats the first pattern. Grey marks a constant column."
    )
    caption += _how_many(len(labels), len(places)) + shown.where
    return Figure(f"correlations{shown.suffix}", figure, caption, pd.concat(data))


def _how_many(shown: int, total: int) -> str:
    return f" These are the worst {shown} of {total:,} columns." if shown < total else ""
