"""Generated examples beside real ones, at the end and over training."""

import functools
from collections.abc import Callable, Iterator

import numpy as np
import pandas as pd

from lipschitz.analysis.comparison import Comparison
from lipschitz.analysis.league import is_league
from lipschitz.data.space import Space
from lipschitz.reporting import rows
from lipschitz.reporting.chapters import columns, real_data
from lipschitz.reporting.chapters.selection import MedianRun, Shown, median_runs, selection_note
from lipschitz.reporting.document import Animation, Block, Figure, Heading
from lipschitz.reporting.drawings import samples
from lipschitz.reporting.drawings.marks import Element
from lipschitz.store.samples import as_bytes

_MOST_IMAGES = 36
_MOST_POINTS = 1000
_POINTS_A_FRAME = 600  # which the arms share
_COLUMNS_IN_A_ROW = 4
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
        if _are_images(medians):
            yield _images(study, shown, medians)
            yield from _over_training(study, shown, medians)
            if all("nearest" in median.real for median in medians):
                yield _nearest_images(study, shown, medians)
        elif len({(x.space.shape, x.space.network_shape) for x in medians}) == 1:
            if medians[0].space.categorical.count(False) > 1:
                yield _points(study, shown, medians)
            yield from _over_training(study, shown, medians)
            yield from columns.figures(study, shown, medians)
        yield _nearest_distances(study, shown, medians)


def _are_images(medians: list[MedianRun]) -> bool:
    return all(median.space.kind == "image" for median in medians)


def _images(study: Comparison, shown: Shown, medians: list[MedianRun]) -> Figure:
    tables = [_generated_images(x, x.arrays["samples"][:_MOST_IMAGES]) for x in medians]
    shapes = _shapes(medians)
    if (first := medians[0]).real:
        real = first.real["real"][:_MOST_IMAGES]
        tables.insert(0, pixels(rows.REAL_DATA, Element.REAL, rows.REAL_DATA, real, first.space))
        shapes[rows.REAL_DATA] = first.space.network_shape
        caption = f"Held-out images, and generated ones. These come {_WHICH}."
    else:
        caption = (
            f"Generated images. They come {_WHICH}. Real ones are left out, unless "
            "Study.show_real is True."
        )
    draw = functools.partial(samples.images, arms=study.arms, shapes=shapes)
    return Figure(f"samples{shown.suffix}", rows.joined(tables), draw, caption + shown.where)


def _shapes(medians: list[MedianRun]) -> dict[str, tuple]:
    return {median.title: median.space.network_shape for median in medians}


def _generated_images(median: MedianRun, images: np.ndarray) -> pd.DataFrame:
    return pixels(median.arm, Element.GENERATED, median.title, images, median.space)


def pixels(
    series: str, element: Element, panel: str, images: np.ndarray, space: Space
) -> pd.DataFrame:
    """Returns a row for each image, with its brightnesses from 0 to 255, line by line."""
    values = pd.DataFrame(as_bytes(images, space).reshape(len(images), -1)).add_prefix("pixel_")
    return rows.part(series, element, panel=[panel] * len(images)).join(values)


def _nearest_images(study: Comparison, shown: Shown, medians: list[MedianRun]) -> Figure:
    tables = []
    for median in medians:
        nearest = median.real["nearest"]
        tables.append(_generated_images(median, median.arrays["samples"][: len(nearest)]))
        tables.append(pixels(rows.REAL_DATA, Element.REAL, median.title, nearest, median.space))
    caption = (
        "Generated images, each above the training image that is nearest in pixels. If the two are "
        "the same, the generator copies."
    )
    draw = functools.partial(samples.nearest_images, arms=study.arms, shapes=_shapes(medians))
    return Figure(f"nearest{shown.suffix}", rows.joined(tables), draw, caption + shown.where)


def _nearest_distances(study: Comparison, shown: Shown, medians: list[MedianRun]) -> Figure:
    tables = [
        rows.part(x.arm, Element.GENERATED, distance=x.arrays["nearest_distances"][0])
        for x in medians
    ]
    held_out = medians[0].arrays["nearest_distances"][1]
    tables.append(rows.part("held-out data", Element.REFERENCE, distance=held_out))
    caption = (
        "How near each arm's median seed comes to the training data. A curve well to the left of "
        "held-out data means copying, or blurred averages; one to the right means unlike examples."
    )
    draw = functools.partial(samples.nearest_distances, arms=study.arms)
    name = f"nearest_distances{shown.suffix}"
    return Figure(name, rows.joined(tables), draw, caption + shown.where)


def _points(study: Comparison, shown: Shown, medians: list[MedianRun]) -> Figure:
    tables = [_generated_points(x, x.arrays["samples"][:_MOST_POINTS]) for x in medians]
    tables += [real_data.in_plane(median, _MOST_POINTS) for median in medians]
    caption = (
        f"Generated points in colour, under real ones in grey. They come {_WHICH}. Grey "
        "without colour is data that the generator misses; colour without grey is invented."
    )
    if (total := len(medians[0].space.column_names)) > 2:
        caption += f" These are the first two columns of numbers, of {total} columns in all."
    caption += real_data.caption(medians) + shown.where
    draw = _points_drawing(study, medians[0].space)
    return Figure(f"samples{shown.suffix}", rows.joined(tables), draw, caption)


def _generated_points(median: MedianRun, examples: np.ndarray) -> pd.DataFrame:
    x, y = real_data.plane(median, examples).T
    return rows.part(median.arm, Element.GENERATED, panel=median.title, x=x, y=y)


def _points_drawing(study: Comparison, space: Space) -> Callable:
    places = np.flatnonzero(np.logical_not(space.categorical))[:2]
    labels = [space.column_names[place] for place in places]
    return functools.partial(samples.points, arms=study.arms, labels=labels)


def _over_training(study: Comparison, shown: Shown, medians: list[MedianRun]) -> Iterator[Figure]:
    """Yields the slider, if some of the runs kept samples as they trained."""
    runs = study.typical_runs(shown.condition)
    kept = {x.arm: study.results.runs[runs[x.arm]["run"]].folder.frames() for x in medians}
    if not (medians := [median for median in medians if len(kept[median.arm]) > 1]):
        return
    frames = [(x, step, examples) for x in medians for step, examples in kept[x.arm].items()]
    first = medians[0]
    caption = "What each arm's median seed generates as it trains, always from the same latents."
    draw: Callable
    if _are_images(medians):
        tables = [_generated_images(x, images).assign(step=step) for x, step, images in frames]
        draw = functools.partial(samples.images, arms=study.arms, shapes=_shapes(medians))
    elif first.space.is_plane:
        most = _POINTS_A_FRAME // min(len(medians), 4)
        tables = [_generated_points(x, new[:most]).assign(step=step) for x, step, new in frames]
        tables += [real_data.in_plane(median, most) for median in medians]
        draw = _points_drawing(study, first.space)
        caption += " Real data is grey." + real_data.caption(medians)
    else:
        places = columns.worst_columns(medians)[:_COLUMNS_IN_A_ROW]
        tables = [columns.real_shares(first, places)]
        for median, step, examples in frames:
            tables.append(columns.shares(first, median.arm, examples, places).assign(step=step))
        draw = functools.partial(samples.marginals, arms=study.arms)
        caption += " These are the columns that end most wrong, with real data in grey."
    name = f"samples_over_training{shown.suffix}"
    yield Animation(name, rows.joined(tables), draw, caption + shown.where)
