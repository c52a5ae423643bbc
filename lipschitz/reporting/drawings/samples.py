"""Drawings of generated examples beside real ones.

If generated rows have a `step`, each step is drawn as a frame of an animation.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from lipschitz.reporting import style, svg
from lipschitz.reporting.drawings import marks
from lipschitz.reporting.drawings.marks import Element
from lipschitz.store.samples import tiled

_LARGEST_SQUARE = 16  # its area, in square points


def _frames(data: pd.DataFrame, arm: str) -> Iterator[tuple[pd.DataFrame, str]]:
    """Yields the rows of each frame with their tag. A still picture has one frame."""
    if "step" not in data or data["step"].isna().all():
        yield data, svg.tag(arm)
        return
    steps = sorted(map(int, data["step"].unique()))
    for step, following in zip(steps, [*steps[1:], None], strict=True):
        yield data[data["step"] == step], svg.tag(arm, steps=(step, following))


def images(data: pd.DataFrame, *, arms: Sequence[str], shapes: Mapping[str, tuple]) -> Figure:
    """Draws a square of images for each `panel`. `shapes` has each panel's shape of an image."""
    small = max(max(shape[:2]) for shape in shapes.values()) <= 16
    axes = style.panels(len(shapes), 1.7 if small else 3.1, most_columns=4 if small else 2)
    style.figure_of(axes).set_layout_engine("constrained", wspace=0.06)
    for panel, (title, own) in zip(axes, marks.each(data, "panel"), strict=True):
        arm = own["series"].iloc[0] if own["element"].iloc[0] == Element.GENERATED else ""
        for frame, tag in _frames(own, arm):
            image_panel(panel, frame, shapes[title], math.ceil(math.sqrt(len(frame))), tag)
        panel.set_title(style.wrapped(title))
        if arm:
            panel.title.set(**style.of(arms, arm))
    return style.figure_of(axes)


def nearest_images(
    data: pd.DataFrame, *, arms: Sequence[str], shapes: Mapping[str, tuple]
) -> Figure:
    """Draws each panel's generated images in a row above its real ones."""
    figure = style.canvas(min(1.05 * len(shapes), 8), 5)
    axes = figure.subplots(len(shapes), squeeze=False).flat
    for panel, (title, own) in zip(axes, marks.each(data, "panel"), strict=True):
        arm = own["series"].iloc[0]
        image_panel(panel, own, shapes[title], len(own) // 2, svg.tag(arm))
        panel.set_title(style.wrapped(title), **style.of(arms, arm))
    return figure


def image_panel(panel: Axes, data: pd.DataFrame, shape: tuple, across: int, tag: str) -> None:
    """Draws the images of some rows in a grid."""
    values = data.filter(like="pixel_").iloc[:, : math.prod(shape)].to_numpy(np.uint8)
    pixels = tiled(values.reshape(-1, *shape), across)
    if "step" not in data:  # A PDF viewer would blur large pixels.
        zoom = max(100 * across // pixels.shape[1], 1)
        pixels = pixels.repeat(zoom, axis=0).repeat(zoom, axis=1)
    visible = pixels[..., :3] if pixels.shape[-1] > 2 else pixels[..., 0]
    panel.imshow(visible, "gray", vmin=0, vmax=255, gid=tag)
    panel.set_axis_off()


def points(data: pd.DataFrame, *, arms: Sequence[str], labels: Sequence[str]) -> Figure:
    """Draws each panel's generated points under its real data."""
    axes = style.square_panels(data["panel"].nunique(), sharex=True, sharey=True)
    in_view = [marks.of(data, Element.REAL)]
    for panel, (title, own) in zip(axes, marks.each(data, "panel"), strict=True):
        for arm, generated in marks.each(marks.of(own, Element.GENERATED), "series"):
            colour = style.colour(arms, arm)
            for frame, tag in _frames(generated, arm):
                x, y = frame[["x", "y"]].to_numpy().T
                panel.plot(x, y, ".", color=colour, ms=2.5, mew=0, alpha=0.6, gid=tag)
            in_view.append(frame)
        real_plane(panel, own, style.REAL, ms=2.5, alpha=0.6)
        panel.set_title(style.wrapped(title))
    # The view is that of the last frames, since an untrained generator's points may lie anywhere.
    for panel in axes:
        panel.ignore_existing_data_limits = True
        panel.update_datalim(pd.concat(in_view)[["x", "y"]].to_numpy(float))
    style.label(axes, *map(style.wrapped, labels))
    return style.figure_of(axes)


def real_plane(panel: Axes, data: pd.DataFrame, colour: str, **look: Any) -> None:
    """Draws real data as points with that `look`, or as squares where it has a `count`."""
    real = marks.of(data, Element.REAL)
    if "count" in real and real["count"].notna().any():
        areas = _LARGEST_SQUARE * real["count"] / real["count"].max()
        panel.scatter(real["x"], real["y"], areas, colour, marker="s", lw=0, alpha=0.7, zorder=3)
    else:
        panel.plot(real["x"].to_numpy(), real["y"].to_numpy(), ".", color=colour, mew=0, **look)


def nearest_distances(data: pd.DataFrame, *, arms: Sequence[str]) -> Figure:
    """Draws the distribution of each series's `distance`."""
    figure = style.canvas(1.9, 4.6)
    panel = figure.subplots()
    for (series, element), own in marks.each(data, ["series", "element"]):
        panel.ecdf(own["distance"], **marks.LEVEL_LOOKS.get(element) or style.of(arms, series))
    panel.set(xlabel="distance to the nearest training example", ylabel="share within it")
    panel.set_xlim(left=0)
    marks.legend(figure, data, arms)
    return figure


def marginals(data: pd.DataFrame, *, arms: Sequence[str]) -> Figure:
    """Draws the `percent` in each bin from `low` to `high`, or in each `category`."""
    height = 1.75 if data["category"].notna().any() else 1.45
    axes = style.panels(data["panel"].nunique(), height)
    for panel, (_, own) in zip(axes, marks.each(data, "panel"), strict=True):
        marginal_panel(panel, own, arms)
        real = marks.of(own, Element.REAL)
        if real["category"].notna().any():
            names = [style.clipped(name, 12) or "(empty)" for name in real["category"]]
            panel.set_xticks(range(len(names)), names, size=5.5, **style.SLANTED)
        else:
            panel.locator_params(axis="x", nbins=3)
        panel.set_title(style.wrapped(own["column"].iloc[0], 22))
    style.label(axes, "", "share (%)")
    marks.legend(style.figure_of(axes), data, arms)
    return style.figure_of(axes)


def marginal_panel(panel: Axes, data: pd.DataFrame, arms: Sequence[str]) -> None:
    """Draws the bins of one column."""
    real = marks.of(data, Element.REAL)
    edges = np.append(real["low"], real["high"].iloc[-1])
    panel.stairs(real["percent"], edges, fill=True, color=style.REAL, alpha=0.3)
    for arm, generated in marks.each(marks.of(data, Element.GENERATED), "series"):
        for frame, tag in _frames(generated, arm):
            outline = [0, *frame["percent"].to_numpy().repeat(2), 0]
            panel.plot(edges.repeat(2), outline, color=style.colour(arms, arm), lw=0.9, gid=tag)


def correlations(data: pd.DataFrame) -> Figure:
    """Draws each panel's matrix, whose cells come row by row."""
    axes = style.panels(data["panel"].nunique(), 2.1, sharex=True, sharey=True)
    for panel, (title, own) in zip(axes, marks.each(data, "panel"), strict=True):
        side = math.isqrt(len(own))
        arm = own["series"].iloc[0] if own["element"].iloc[0] == Element.GENERATED else ""
        matrix = own["value"].to_numpy().reshape(side, side)
        mesh = panel.pcolormesh(matrix, cmap="RdBu_r", vmin=-1, vmax=1, gid=svg.tag(arm))
        labels = [style.clipped(name, 14) for name in own["x"].iloc[:side]]
        ticks = np.arange(side) + 0.5
        size = 6 if side < 12 else 4
        panel.set_xticks(ticks, labels, rotation=90, size=size)
        panel.set_yticks(ticks, labels, size=size)
        panel.set(title=style.wrapped(title, 18), ylim=(side, 0), facecolor="#cccccc")
    figure = style.figure_of(axes)
    bar = figure.colorbar(mesh, ax=axes, label="correlation", aspect=30)
    bar.solids.set_rasterized(False)  # type: ignore[union-attr]
    return figure
