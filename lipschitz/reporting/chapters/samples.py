"""Generated examples beside real ones."""

from collections.abc import Iterator

import numpy as np
from matplotlib.axes import Axes

from lipschitz.analysis.comparison import Comparison
from lipschitz.data.space import Space
from lipschitz.reporting import style
from lipschitz.reporting.chapters import columns
from lipschitz.reporting.chapters.selection import MedianRun, Shown, scene_note, viewed_scenes
from lipschitz.reporting.document import Block, Figure, Heading
from lipschitz.store.samples import mosaic

_GRID = 6
_WHICH = "from each arm's median seed, and are the first that it generates, not a selection"


def chapter(study: Comparison) -> Iterator[Block]:
    """Yields a figure for each condition."""
    if shown := [
        (s, views) for s, views in viewed_scenes(study) if all("samples" in v.arrays for v in views)
    ]:
        yield Heading("Samples")
        yield from scene_note(study)
    for scene, views in shown:
        if all(view.space.kind == "image" for view in views):
            yield _images(study, scene, views)
            yield _nearest_images(study, scene, views)
        elif len({view.space.shape for view in views}) == 1:
            if len(views[0].space.column_names) > 1:
                yield _points(study, scene, views)
            yield from columns.figures(study, scene, views)
        yield _nearest_distances(study, scene, views)


def _show(panel: Axes, images: np.ndarray, space: Space, across: int) -> None:
    pixels = mosaic(images, space, across)
    zoom = max(100 * across // pixels.shape[1], 1)  # or a PDF viewer blurs the pixels
    pixels = pixels.repeat(zoom, axis=0).repeat(zoom, axis=1)
    panel.imshow(
        pixels[..., :3] if pixels.shape[-1] > 2 else pixels[..., 0], "gray", vmin=0, vmax=255
    )
    panel.set_axis_off()


def _images(study: Comparison, scene: Shown, views: list[MedianRun]) -> Figure:
    small = max(views[0].space.shape[:2]) <= 16
    axes = style.panels(len(views) + 1, 1.7 if small else 3.1, most_columns=4 if small else 2)
    style.figure_of(axes).set_layout_engine("constrained", wspace=0.06)
    _show(axes[0], views[0].arrays["real"][: _GRID**2], views[0].space, _GRID)
    axes[0].set_title("real data")
    for panel, view in zip(axes[1:], views, strict=True):
        _show(panel, view.arrays["samples"][: _GRID**2], view.space, _GRID)
        panel.set_title(view.title, color=style.colour(study.arms, view.arm))
    caption = f"Held-out images, and generated ones. These come {_WHICH}.{scene.where}"
    return Figure(f"samples{scene.suffix}", style.figure_of(axes), caption)


def _nearest_images(study: Comparison, scene: Shown, views: list[MedianRun]) -> Figure:
    figure = style.canvas(min(1.05 * len(views), 8), 5)
    for panel, view in zip(figure.subplots(len(views), squeeze=False).flat, views, strict=True):
        nearest = view.arrays["nearest"]
        pairs = np.concatenate([view.arrays["samples"][: len(nearest)], nearest])
        _show(panel, pairs, view.space, len(nearest))
        panel.set_title(view.title, color=style.colour(study.arms, view.arm))
    caption = (
        "Generated images, each above the training image that is nearest in pixels. If the two are "
        "the same, the generator copies."
    )
    return Figure(f"nearest{scene.suffix}", figure, caption + scene.where)


def _nearest_distances(study: Comparison, scene: Shown, views: list[MedianRun]) -> Figure:
    figure = style.canvas(1.9, 4.6)
    panel = figure.subplots()
    for view in views:
        panel.ecdf(view.arrays["nearest_distances"][0], color=style.colour(study.arms, view.arm))
    panel.ecdf(views[0].arrays["nearest_distances"][1], **style.REFERENCE)
    panel.set(xlabel="distance to the nearest training example", ylabel="share within it")
    panel.set_xlim(left=0)
    style.legend(figure, study.arms, "held-out data")
    caption = (
        "How near each arm's median seed comes to the training data. A curve well to the left of "
        "held-out data means copying, or blurred averages; one to the right means unlike examples."
    )
    return Figure(f"nearest_distances{scene.suffix}", figure, caption + scene.where)


def _points(study: Comparison, scene: Shown, views: list[MedianRun]) -> Figure:
    axes = style.square_panels(len(views), sharex=True, sharey=True)
    for panel, view in zip(axes, views, strict=True):
        for name, colour in (("samples", style.colour(study.arms, view.arm)), ("real", style.REAL)):
            rows = view.arrays[name].reshape(len(view.arrays[name]), -1)
            panel.plot(rows[:, 0], rows[:, 1], ".", color=colour, ms=2.5, mew=0, alpha=0.6)
        panel.set_title(view.title)
    names = views[0].space.column_names
    style.label(axes, *map(style.wrapped, names[:2]))
    caption = (
        f"Generated points in colour, under held-out ones in grey. They come {_WHICH}. Grey "
        "without colour is data that the generator misses; colour without grey is invented."
    )
    if len(names) > 2:
        caption += f" These are the first two of {len(names)} columns."
    return Figure(f"samples{scene.suffix}", style.figure_of(axes), caption + scene.where)
