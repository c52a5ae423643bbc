"""The findings in full, of which page one has only the answer, and every doubt."""

import dataclasses
from collections.abc import Iterator

import pandas as pd

from lipschitz.analysis import answer, contenders, faults, recipes
from lipschitz.analysis.axis import numeric_axis
from lipschitz.analysis.comparison import Comparison
from lipschitz.analysis.labels import brief
from lipschitz.analysis.league import is_league
from lipschitz.reporting import verdict
from lipschitz.reporting.chapters import aggregation, league, score_figures, score_tables
from lipschitz.reporting.chapters.selection import without_lone_condition
from lipschitz.reporting.conclusion import conclusion
from lipschitz.reporting.document import Block, Figure, Heading, Paragraph, Points, Table
from lipschitz.reporting.notes import notes

_MOST_ROWS = 36


def chapter(study: Comparison) -> Iterator[Block]:
    """Yields the second page."""
    yield Heading("The findings in full", new_page=True)
    if study.manifest.description:
        yield Paragraph(study.manifest.description)
    sentences = verdict.findings(study)
    if len(study.runs) and not faults.effects(study) and (axis := numeric_axis(study)):
        sentences.insert(0, score_figures.axis_finding(study, axis))
    yield Points([sentence for sentence in sentences if sentence])
    found = conclusion(study, is_kept=True)
    yield from (*found.doubts, *found.warnings)
    yield from (Paragraph(text, warning=True) for text in notes(study))
    if study.runs.empty:
        return
    yield _settings(study)  # The answer refers to it as Table 2.
    if figure := _figure(study):
        yield dataclasses.replace(figure, name="scores")
    if faults.effects(study):
        return
    if len(study.conditions) == 1:
        yield score_tables.headline(study)
    else:
        yield league.table(study) if is_league(study) else score_tables.by_condition(study)


def _figure(study: Comparison) -> Figure | None:
    """Returns the scores in more detail than page one has room for."""
    if effects := faults.effects(study):
        return aggregation.effect_figure(study, effects)
    if len(study.conditions) == 1:
        return score_figures.over_training(study)
    if study.manifest.diagnostic and not is_league(study):
        return score_figures.by_condition(study)
    return league.figure(study) if is_league(study) else None


def _settings(study: Comparison) -> Table:
    order = list(dict.fromkeys([*answer.subjects(study), *contenders.order(study)]))
    found = [
        {
            "Arm": arm,
            "Condition": study.title(condition),
            "Settings": brief(recipes.settings(study, condition, arm)),
        }
        for arm in order
        for condition in contenders.conditions(study)
        if arm in study.ranking(condition)
    ]
    table = without_lone_condition(study, pd.DataFrame(found))
    caption = "The settings with which each arm was compared. The chapter Settings has all others."
    return Table("settings", table, caption, _MOST_ROWS)
