"""For a table: each column's distribution, and the correlations, real beside generated."""

from collections.abc import Iterator

import numpy as np

from lipschitz.analysis.comparison import Comparison
from lipschitz.reporting import style
from lipschitz.reporting.chapters.selection import MedianRun, Shown
from lipschitz.reporting.document import Figure

_MOST_MARGINALS = 16
_MOST_CORRELATED = 20


def figures(study: Comparison, shown: Shown, medians: list[MedianRun]) -> Iterator[Figure]:
    """Yields the marginals, and the correlations if a scatter plot does not show them all."""
    names = medians[0].space.column_names
    tables = {"real data": medians[0].arrays["real"]} | {
        v.title: v.arrays["samples"] for v in medians
    }
    tables = {title: rows.reshape(len(rows), -1) for title, rows in tables.items()}
    yield _marginals(study, shown, medians, names, list(tables.values()))
    if len(names) > 2:
        yield _correlations(shown, names, tables)


def _marginals(
    study: Comparison,
    shown: Shown,
    medians: list[MedianRun],
    names: list[str],
    tables: list[np.ndarray],
) -> Figure:
    axes = style.panels(min(len(names), _MOST_MARGINALS), 1.45)
    for column, panel in enumerate(axes):
        real, *generated = (table[:, column] for table in tables)
        low, high = real.min(), real.max()
        margin = 0.25 * (high - low) or max(abs(low) * 1e-3, 0.5)
        edges = np.linspace(low - margin, high + margin, min(max(len(real) // 8, 9), 41))

        def shares(values: np.ndarray, edges: np.ndarray = edges) -> np.ndarray:
            return 100 * np.histogram(np.clip(values, edges[0], edges[-1]), edges)[0] / len(values)

        panel.stairs(shares(real), edges, fill=True, color=style.REAL, alpha=0.3)
        for median, values in zip(medians, generated, strict=True):
            panel.stairs(shares(values), edges, color=style.colour(study.arms, median.arm), lw=0.9)
        panel.locator_params(axis="x", nbins=3)
    style.label(axes, "", "share (%)")
    for panel, name in zip(axes, names, strict=False):
        panel.set_xlabel(style.wrapped(name, 22))
    style.legend(style.figure_of(axes), study.arms)
    caption = (
        "Each column in its own units: held-out data in grey, and each arm's median seed as a "
        "line, which should follow the grey. The outer bins also hold all that lies beyond them."
    )
    caption += _first(len(axes), len(names)) + shown.where
    return Figure(f"marginals{shown.suffix}", style.figure_of(axes), caption)


def correlations(rows: np.ndarray) -> np.ndarray:
    """Returns Pearson's correlations between columns, with NaN for a constant one."""
    varied = np.where(np.ptp(rows, axis=0) > 0, rows, np.nan).astype(np.float64)
    return np.atleast_2d(np.corrcoef(varied, rowvar=False))


def _correlations(shown: Shown, names: list[str], tables: dict[str, np.ndarray]) -> Figure:
    labels = [style.clipped(name, 14) for name in names[:_MOST_CORRELATED]]
    axes = style.panels(len(tables), 2.1, sharex=True, sharey=True)
    for panel, (title, rows) in zip(axes, tables.items(), strict=True):
        mesh = panel.pcolormesh(
            correlations(rows[:, : len(labels)]), cmap="RdBu_r", vmin=-1, vmax=1
        )
        ticks, size = np.arange(len(labels)) + 0.5, 6 if len(labels) < 12 else 4
        panel.set_xticks(ticks, labels, rotation=90, size=size)
        panel.set_yticks(ticks, labels, size=size)
        panel.set(title=title, ylim=(len(labels), 0), facecolor="#cccccc")
    figure = style.figure_of(axes)
    figure.colorbar(mesh, ax=axes, label="correlation", aspect=30).solids.set_rasterized(False)  # type: ignore[union-attr]
    caption = (
        "Correlations between the columns, in held-out data and for each arm's median seed. A good "
        "generator repeats the first pattern. Grey marks a constant column."
    )
    return Figure(
        f"correlations{shown.suffix}",
        figure,
        caption + _first(len(labels), len(names)) + shown.where,
    )


def _first(shown: int, total: int) -> str:
    return f" These are the first {shown} of {total:,} columns." if shown < total else ""
