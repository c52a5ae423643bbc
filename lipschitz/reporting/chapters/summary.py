"""Page one: the answer, one table, one figure, and what its words mean."""

from collections.abc import Iterator

from lipschitz.analysis import faults
from lipschitz.analysis.axis import numeric_axis
from lipschitz.analysis.comparison import Comparison
from lipschitz.analysis.league import is_league
from lipschitz.reporting import verdict
from lipschitz.reporting.caveats import caveats, notes
from lipschitz.reporting.chapters import (
    aggregation,
    diagnostics,
    league,
    score_figures,
    score_tables,
)
from lipschitz.reporting.document import Block, Figure, Paragraph, Points
from lipschitz.reporting.glossary import glossary
from lipschitz.text import count, listing


def subtitle(study: Comparison) -> str:
    """Returns the study's size in one line."""
    runs = [run for run in study.manifest.runs if run.phase == "confirm"] or study.manifest.runs
    data = dict.fromkeys(data.name for data in study.data)
    steps = sorted({run.steps for run in runs})
    parts = [
        f"Data: {listing(data)}" if data else "",
        count(len(study.arms), "arm"),
        count(len(study.conditions), "condition") if len(study.conditions) > 1 else "",
        count(len({run.seed for run in runs}), "seed"),
        (f"{steps[0]:,} to " if len(steps) > 1 else "") + count(steps[-1], "step"),
    ]
    return " \N{MIDDLE DOT} ".join(filter(None, parts))


def chapter(study: Comparison) -> Iterator[Block]:
    """Yields the first page."""
    page = list(_blocks(study))
    yield from page
    yield glossary(study, page)


def _blocks(study: Comparison) -> Iterator[Block]:
    if study.manifest.description:
        yield Paragraph(study.manifest.description)
    figure, finding = _leading_figure(study)
    yield Points([finding] * bool(finding) + verdict.answer(study))
    yield from (Paragraph(text, warning=True) for text in caveats(study) + notes(study))
    if figure:
        yield figure
    if study.runs.empty or faults.effects(study):
        return
    if len(study.conditions) == 1:
        yield score_tables.overview(study)
    else:
        yield league.table(study) if is_league(study) else score_tables.by_condition(study)


def _leading_figure(study: Comparison) -> tuple[Figure | None, str]:
    """Returns the figure that answers the study's own question, and perhaps what it shows."""
    if study.runs.empty:
        return None, ""
    if study.manifest.diagnostic and (found := diagnostics.leading(study)):
        return found
    if effects := faults.effects(study):
        return aggregation.effect_figure(study, effects), ""
    if len(study.conditions) == 1:
        return score_figures.over_training(study), ""
    if (axis := numeric_axis(study)) and len(axis.curves) <= score_figures.MOST_PANELS:
        return score_figures.over_axis(study, axis), score_figures.axis_finding(study, axis)
    if is_league(study):
        return league.figure(study), ""
    return score_figures.by_condition(study), ""
