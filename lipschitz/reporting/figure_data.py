"""Reads the numbers back out of a figure, so that its CSV holds just what is drawn."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import colors, ticker
from matplotlib.axes import Axes
from matplotlib.collections import PathCollection, PolyCollection, QuadMesh
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import StepPatch

from lipschitz.reporting import style

_LEVELS = {"--": "reference", ":": "best fitted baseline"}  # by their line styles


def figure_data(figure: Figure, arms: Sequence[str]) -> pd.DataFrame:
    """Returns a row for each point that is drawn.

    The columns are its `panel` with the axes' labels; its `series`, which is an arm or a reference;
    the `element` that it belongs to, by kind and number; and `x`, `y` and, for a colour, `value`.
    """
    names = {colors.to_hex(style.colour(arms, arm)): arm for arm in arms}
    parts = []
    for number, panel in enumerate((x for x in figure.axes if x.get_label() != "<colorbar>"), 1):
        ticks = _named_ticks(panel)
        labels = {"panel": number, "title": panel.get_title(), "x_label": panel.get_xlabel()}
        labels |= {"y_label": panel.get_ylabel()}
        labels = {k: " ".join(x.split()) if isinstance(x, str) else x for k, x in labels.items()}
        for place, (kind, colour, values) in enumerate(_elements(panel), 1):
            series = names.get(colors.to_hex(colour), "") if colour is not None else ""
            if not series and kind.startswith("line "):
                series = _LEVELS.get(kind.removeprefix("line "), "")
            elif not series and colour is not None and colors.same_color(colour, style.REAL):
                series = "real data"
            element = {"series": str(series), "element": f"{kind.split()[0]} {place}"}
            part = pd.DataFrame(labels | element | values)
            parts.append(part.assign(x_name=part["x"].round().map(ticks)) if ticks else part)
    return pd.concat(parts) if parts else pd.DataFrame(columns=["panel", "x", "y"])


def _named_ticks(panel: Axes) -> dict[float, str]:
    """Returns the words along a horizontal axis of categories."""
    if not isinstance(panel.xaxis.get_major_locator(), ticker.FixedLocator):
        return {}
    places = panel.get_xticks()
    words = (
        " ".join(x.split()) for x in panel.xaxis.get_major_formatter().format_ticks(list(places))
    )
    return dict(zip(places, words, strict=True)) if list(places) == list(range(len(places))) else {}


def _elements(panel: Axes) -> Iterator[tuple[str, Any, dict[str, Any]]]:
    """Yields the kind, the colour and the coordinates of each thing that is drawn."""
    for artist in (*panel.lines, *panel.collections, *panel.patches):
        match artist:
            case Line2D() if len(points := np.asarray(artist.get_xydata())):
                joined = artist.get_linestyle() != "None"
                kind = f"line {artist.get_linestyle()}" if joined else "points"
                x, y = points.T
                if artist.get_transform() == panel.get_yaxis_transform():  # a level
                    x, y = np.array([np.nan]), y[:1]
                elif artist.get_transform() == panel.get_xaxis_transform():  # marks on the edge
                    y = np.full(len(x), np.nan)
                yield kind, artist.get_color(), {"x": x, "y": y}
            case StepPatch():
                heights, edges, _ = artist.get_data()
                colour = artist.get_facecolor() if artist.get_fill() else artist.get_edgecolor()
                yield "histogram", colour, {"x": (edges[1:] + edges[:-1]) / 2, "y": heights}
            case PolyCollection() if artist.get_paths():
                x, y = np.concatenate([path.vertices for path in artist.get_paths()]).T
                yield "band", artist.get_facecolor()[0], {"x": x, "y": y}
            case PathCollection():
                x, y = np.asarray(artist.get_offsets()).T
                yield "points", None, {"x": x, "y": y, "value": artist.get_array()}
            case QuadMesh():
                grid: np.ndarray = np.ma.filled(np.ma.asarray(artist.get_array()), np.nan)
                y, x = np.indices(grid.shape).reshape(2, -1)
                yield "cells", None, {"x": x, "y": y, "value": grid.ravel()}
