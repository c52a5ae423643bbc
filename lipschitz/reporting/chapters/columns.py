"""For a table: each column's distribution, and the correlations, real beside generated."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from lipschitz.analysis import columns
from lipschitz.analysis.comparison import Comparison
from lipschitz.reporting import style
from lipschitz.reporting.chapters.selection import MedianRun, Shown
from lipschitz.reporting.document import Figure

_MOST_MARGINALS = 16
_MOST_CORRELATED = 20
_MOST_CATEGORIES = 8


def figures(study: Comparison, shown: Shown, medians: list[MedianRun]) -> Iterator[Figure]:
    """Yields the marginals, and the correlations if a scatter plot does not show them all."""
    space = medians[0].space
    arrays = [medians[0].arrays["real"], *(median.arrays["samples"] for median in medians)]
    tables = [rows.reshape(len(rows), -1) for rows in arrays]
    yield _marginals(study, shown, medians, tables)
    numeric = np.flatnonzero(np.logical_not(space.categorical))
    if len(numeric) > 2:
        worst = numeric[columns.worst_correlated(*(table[:, numeric] for table in tables))]
        yield _correlations(shown, medians, tables, worst)


def _marginals(
    study: Comparison, shown: Shown, medians: list[MedianRun], tables: list[np.ndarray]
) -> Figure:
    space = medians[0].space
    worst = columns.worst_shaped(space.categorical, *tables)
    axes = style.panels(min(len(worst), _MOST_MARGINALS), 1.45 + 0.3 * any(space.categorical))
    colours = [style.colour(study.arms, median.arm) for median in medians]
    style.label(axes, "", "share (%)")
    for place, panel in zip(worst, axes, strict=False):
        samples = [table[:, place] for table in tables]
        words = space.encodings[place].categories if space.encodings else ()
        edges, samples = _by_category(panel, samples, words) if words else _by_size(panel, samples)
        real, *generated = (100 * np.histogram(x, edges)[0] / len(x) for x in samples)
        panel.stairs(real, edges, fill=True, color=style.REAL, alpha=0.3)
        for colour, shares in zip(colours, generated, strict=True):
            panel.stairs(shares, edges, color=colour, lw=0.9)
        panel.set_title(style.wrapped(space.column_names[place], 22))
    style.legend(style.figure_of(axes), study.arms)
    caption = (
        "Each column in its own units, from the one that the arms get most wrong: real data in "
        "grey, and each arm's median seed as a line, which should follow the grey. The outer bins "
        "also hold all that lies beyond them, and missing numbers are in none."
    )
    caption += _how_many(len(axes), len(worst)) + shown.where
    return Figure(f"marginals{shown.suffix}", style.figure_of(axes), caption)


def _by_category(
    panel: Axes, samples: list[np.ndarray], words: tuple[str, ...]
) -> tuple[np.ndarray, list[np.ndarray]]:
    """Returns the edges of bins, and each value's place, with the commonest categories first."""
    order = np.argsort(-np.bincount(samples[0].astype(int), minlength=len(words)), kind="stable")
    names = [style.clipped(words[code], 12) or "(empty)" for code in order[:_MOST_CATEGORIES]]
    names[-1] = "(others)" if len(words) > _MOST_CATEGORIES else names[-1]
    panel.set_xticks(range(len(names)), names, size=5.5, **style.SLANTED)
    places = np.minimum(np.argsort(order), len(names) - 1)
    return np.arange(len(names) + 1) - 0.5, [places[x.astype(int)] for x in samples]


def _by_size(panel: Axes, samples: list[np.ndarray]) -> tuple[np.ndarray, list[np.ndarray]]:
    """Returns the edges of bins, and the values within them. Whole numbers get whole bins."""
    known = samples[0][~np.isnan(samples[0])]
    low, high = np.quantile(known, [0.005, 0.995], method="nearest") if len(known) else (0, 0)
    bins = min(max(len(known) // 8, 8), 40)
    if np.array_equal(known, known.round()) and max(-low, high) < 1e12:
        width = np.ceil((high - low + 1) / bins)
        edges = np.arange(low - width, high + 2 * width, width) - 0.5
    else:
        margin = 0.25 * (high - low) or max(abs(low) * 1e-3, 0.5)
        edges = np.linspace(low - margin, high + margin, bins + 1)
    panel.locator_params(axis="x", nbins=3)
    return edges, [np.clip(x, edges[0], edges[-1]) for x in samples]


def _correlations(
    shown: Shown, medians: list[MedianRun], tables: list[np.ndarray], worst: np.ndarray
) -> Figure:
    chosen, titles = worst[:_MOST_CORRELATED], ["real data", *(x.title for x in medians)]
    names = [medians[0].space.column_names[place] for place in chosen]
    labels, data = [style.clipped(name, 14) for name in names], []
    axes = style.panels(len(tables), 2.1, sharex=True, sharey=True)
    for panel, title, rows in zip(axes, titles, tables, strict=True):
        values = columns.correlations(rows[:, chosen])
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
        f"Correlations between the columns of numbers, in {len(tables[0]):,} real rows and in "
        f"{len(tables[1]):,} of each arm's median seed, from the column that the arms get most "
        "wrong. A good generator repeats the first pattern. Grey marks a constant column."
    )
    caption += _how_many(len(labels), len(worst)) + shown.where
    return Figure(f"correlations{shown.suffix}", figure, caption, pd.concat(data))


def _how_many(shown: int, total: int) -> str:
    return f" These are the worst {shown} of {total:,} columns." if shown < total else ""
