"""Generated examples beside real ones."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from lipschitz.analysis.comparison import Comparison
from lipschitz.analysis.league import is_league
from lipschitz.data.space import Space
from lipschitz.reporting import style
from lipschitz.reporting.chapters import columns, real_data
from lipschitz.reporting.chapters.selection import MedianRun, Shown, median_runs, selection_note
from lipschitz.reporting.document import Block, Figure, Heading
from lipschitz.store.samples import mosaic

_GRID = 6
_MOST_POINTS = 1000
_WHICH = "from each arm's median seed, and are the first that it generates, not a selection"


def chapter(study: Comparison) -> Iterator[Block]:
    """Yields the figures of each shown condition. A league shows all of its data sets."""
    every = is_league(study)
    if chosen := [
        (s, medians)
        for s, medians in median_runs(study, every=every)
        if all("samples" in v.arrays for v in medians)
    ]:
        yield Heading("Samples")
        yield from () if every else selection_note(study)
    for shown, medians in chosen:
        if all(median.space.kind == "image" for median in medians):
            yield _images(study, shown, medians)
            if all("nearest" in median.real for median in medians):
                yield _nearest_images(study, shown, medians)
        elif len({(x.space.shape, x.space.network_shape) for x in medians}) == 1:
            if medians[0].space.categorical.count(False) > 1:
                yield _points(study, shown, medians)
            yield from columns.figures(study, shown, medians)
        yield _nearest_distances(study, shown, medians)


def _show(panel: Axes, images: np.ndarray, space: Space, across: int) -> None:
    pixels = mosaic(images, space, across)
    zoom = max(100 * across // pixels.shape[1], 1)  # or a PDF viewer blurs the pixels
    pixels = pixels.repeat(zoom, axis=0).repeat(zoom, axis=1)
    panel.imshow(
        pixels[..., :3] if pixels.shape[-1] > 2 else pixels[..., 0], "gray", vmin=0, vmax=255
    )
    panel.set_axis_off()


def _images(study: Comparison, shown: Shown, medians: list[MedianRun]) -> Figure:
    space = medians[0].space
    panels = [(x.arm, x.title, x.arrays["samples"], x.space) for x in medians]
    if medians[0].real:
        panels.insert(0, ("real data", "real data", medians[0].real["real"], space))
        caption = f"Held-out images, and generated ones. These come {_WHICH}."
    else:
        caption = (
            f"Generated images. They come {_WHICH}. Real ones are left out, unless "
            "Study.show_real is True."
        )
    small = max(space.shape[:2]) <= 16
    axes = style.panels(len(panels), 1.7 if small else 3.1, most_columns=4 if small else 2)
    style.figure_of(axes).set_layout_engine("constrained", wspace=0.06)
    for panel, (_, title, images, own_space) in zip(axes, panels, strict=True):
        _show(panel, images[: _GRID**2], own_space, _GRID)
        panel.set_title(title)
    for panel, median in zip(axes[-len(medians) :], medians, strict=True):
        panel.title.set_color(style.colour(study.arms, median.arm))
    data = _pixels({series: images[: _GRID**2] for series, _, images, _ in panels})
    return Figure(f"samples{shown.suffix}", style.figure_of(axes), caption + shown.where, data)


def _pixels(images: dict[str, np.ndarray]) -> pd.DataFrame:
    """Returns a row for each image, with its values row by row."""
    tables = (
        pd.DataFrame(x.reshape(len(x), -1).round(3)).add_prefix("pixel_").assign(series=str(name))
        for name, x in images.items()
    )
    return pd.concat(tables).set_index("series").reset_index()


def _nearest_images(study: Comparison, shown: Shown, medians: list[MedianRun]) -> Figure:
    figure = style.canvas(min(1.05 * len(medians), 8), 5)
    axes, images = figure.subplots(len(medians), squeeze=False).flat, dict[str, np.ndarray]()
    for panel, median in zip(axes, medians, strict=True):
        nearest = median.real["nearest"]
        generated = median.arrays["samples"][: len(nearest)]
        images |= {median.arm: generated, f"nearest to {median.arm}": nearest}
        _show(panel, np.concatenate([generated, nearest]), median.space, len(nearest))
        panel.set_title(median.title, color=style.colour(study.arms, median.arm))
    caption = (
        "Generated images, each above the training image that is nearest in pixels. If the two are "
        "the same, the generator copies."
    )
    return Figure(f"nearest{shown.suffix}", figure, caption + shown.where, _pixels(images))


def _nearest_distances(study: Comparison, shown: Shown, medians: list[MedianRun]) -> Figure:
    figure = style.canvas(1.9, 4.6)
    panel = figure.subplots()
    for median in medians:
        panel.ecdf(
            median.arrays["nearest_distances"][0], color=style.colour(study.arms, median.arm)
        )
    panel.ecdf(medians[0].arrays["nearest_distances"][1], **style.REFERENCE)
    panel.set(xlabel="distance to the nearest training example", ylabel="share within it")
    panel.set_xlim(left=0)
    style.legend(figure, study.arms, "held-out data")
    caption = (
        "How near each arm's median seed comes to the training data. A curve well to the left of "
        "held-out data means copying, or blurred averages; one to the right means unlike examples."
    )
    return Figure(f"nearest_distances{shown.suffix}", figure, caption + shown.where)


def _points(study: Comparison, shown: Shown, medians: list[MedianRun]) -> Figure:
    axes = style.square_panels(len(medians), sharex=True, sharey=True)
    for panel, median in zip(axes, medians, strict=True):
        points = real_data.plane(median, median.arrays["samples"])[:_MOST_POINTS]
        colour = style.colour(study.arms, median.arm)
        panel.plot(*points.T, ".", color=colour, ms=2.5, mew=0, alpha=0.6)
        real_data.draw(panel, median, style.REAL, _MOST_POINTS, ms=2.5, alpha=0.6)
        panel.set_title(median.title)
    names = medians[0].space.column_names
    x, y = np.flatnonzero(np.logical_not(medians[0].space.categorical))[:2]
    style.label(axes, style.wrapped(names[x]), style.wrapped(names[y]))
    caption = (
        f"Generated points in colour, under real ones in grey. They come {_WHICH}. Grey "
        "without colour is data that the generator misses; colour without grey is invented."
    )
    if len(names) > 2:
        caption += f" These are the first two columns of numbers, of {len(names)} columns in all."
    caption += real_data.caption(medians) + shown.where
    return Figure(f"samples{shown.suffix}", style.figure_of(axes), caption, _point_data(medians))


def _point_data(medians: list[MedianRun]) -> pd.DataFrame:
    """Returns a row for each point, and for each bin of real data with its `count`."""

    def points(median: MedianRun, examples: np.ndarray) -> pd.DataFrame:
        return pd.DataFrame(real_data.plane(median, examples)[:_MOST_POINTS], columns=["x", "y"])

    first = medians[0]
    tables = {
        "real data": points(first, first.real["real"]) if first.real else real_data.counts(first)
    }
    tables |= {str(median.arm): points(median, median.arrays["samples"]) for median in medians}
    return pd.concat(tables, names=["series", None]).reset_index("series")
