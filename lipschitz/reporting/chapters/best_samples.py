"""Page one's samples: those of the best model, for each data set."""

import functools

import pandas as pd

from lipschitz.analysis import contenders
from lipschitz.analysis.comparison import Comparison
from lipschitz.analysis.league import is_league
from lipschitz.analysis.next_step import has_validation, shown_run
from lipschitz.reporting import rows
from lipschitz.reporting.chapters import columns, real_data
from lipschitz.reporting.chapters.samples import pixels
from lipschitz.reporting.chapters.selection import MedianRun, saved_by
from lipschitz.reporting.document import Figure
from lipschitz.reporting.drawings import page_one
from lipschitz.reporting.drawings.marks import Element
from lipschitz.text import listing

_IMAGES_ALONE = 24
_IMAGES_BESIDE_OTHERS = 18
_COLUMNS_ALONE = 4
_MOST_POINTS = 500


def figure(study: Comparison) -> Figure | None:
    """Returns samples beside real data, if the study trained a generator."""
    conditions = contenders.conditions(study)
    names = {c: shown_run(study, c) for c in (conditions if is_league(study) else conditions[:1])}
    saved = {condition: saved_by(study, run) for condition, run in names.items() if run}
    saved = {condition: run for condition, run in saved.items() if "samples" in run.arrays}
    if not saved:
        return None
    tables = []
    shapes: dict[str, tuple] = {}
    for condition, run in saved.items():
        if len(saved) > 1:
            panels = _beside_others(run._replace(title=study.title(condition)))
        else:
            panels = _alone(run)
        tables += panels
        if run.space.kind == "image":
            shapes |= {table["panel"].iloc[0]: run.space.network_shape for table in panels}
    kind = "best network on validation" if has_validation(study) else "first arm's median run"
    if len(saved) > 1:
        caption = f"Samples of each {kind} ({listing(run.arm for run in saved.values())})"
    else:
        ((condition, run),) = saved.items()
        where = f", {study.title(condition)}" if len(conditions) > 1 else ""
        caption = f"Samples of the {kind} ({run.title}{where})"
    if any(run.space.kind != "image" for run in saved.values()):
        caption += ", with real data in grey"
    if any("column" in table for table in tables):
        caption += ". Only the worst columns are shown"
    draw = functools.partial(page_one.best_samples, arms=study.arms, shapes=shapes)
    return Figure("best_samples", rows.joined(tables), draw, f"{caption}.")


def _alone(run: MedianRun) -> list[pd.DataFrame]:
    if run.space.kind != "image":
        return _of_table(run._replace(title=""), _COLUMNS_ALONE)
    samples = run.arrays["samples"][:_IMAGES_ALONE]
    tables = [pixels(run.arm, Element.GENERATED, "generated", samples, run.space)]
    if run.real:
        real = run.real["real"][:_IMAGES_ALONE]
        tables.append(pixels(rows.REAL_DATA, Element.REAL, "real", real, run.space))
    return tables


def _beside_others(run: MedianRun) -> list[pd.DataFrame]:
    if run.space.kind != "image":
        return _of_table(run, 1)
    samples = run.arrays["samples"][:_IMAGES_BESIDE_OTHERS]
    return [pixels(run.arm, Element.GENERATED, run.title, samples, run.space)]


def _of_table(run: MedianRun, most_columns: int) -> list[pd.DataFrame]:
    """Returns points in the plane, or else the columns that the model gets most wrong."""
    samples = run.arrays["samples"]
    if run.space.is_plane:
        x, y = real_data.plane(run, samples[:_MOST_POINTS]).T
        generated = rows.part(run.arm, Element.GENERATED, panel=run.title, x=x, y=y)
        return [generated, real_data.in_plane(run, _MOST_POINTS)]
    places = columns.worst_columns([run])[:most_columns]
    tables = [columns.real_shares(run, places), columns.shares(run, run.arm, samples, places)]
    prefix = f"{run.title}: " if run.title else ""
    return [table.assign(panel=prefix + table["column"]) for table in tables]
