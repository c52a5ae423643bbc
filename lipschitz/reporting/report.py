"""Puts the report together."""

from collections.abc import Iterator
from pathlib import Path

from lipschitz import fonts
from lipschitz.analysis.baselines import Baselines
from lipschitz.analysis.comparison import Comparison
from lipschitz.analysis.comparisons_table import comparisons
from lipschitz.reporting import glossary, style
from lipschitz.reporting.advice import symptoms
from lipschitz.reporting.chapters import (
    aggregation,
    constants,
    critic,
    curves,
    evidence,
    findings,
    runs,
    samples,
    settings,
    slopes,
    stability,
    summary,
    tuning,
)
from lipschitz.reporting.conclusion import conclusion, warning_lines
from lipschitz.reporting.document import Block, Heading, Paragraph
from lipschitz.reporting.notes import notes
from lipschitz.reporting.typesetting import typeset
from lipschitz.store import privacy
from lipschitz.store.report_folder import ReportFolder
from lipschitz.store.results import Results

_MAIN_TEXT = (
    summary.chapter,
    findings.chapter,
    aggregation.chapter,
    evidence.chapter,
    samples.chapter,
    constants.chapter,
    stability.chapter,
)
_APPENDIX = (
    curves.chapter,
    slopes.chapter,
    critic.chapter,
    tuning.chapter,
    evidence.appendix,
    runs.chapter,
    settings.chapter,
    glossary.chapter,
)


def write_report(results: Results, path: Path) -> list[str]:
    """Writes the report, its figures and tables, and the results. Returns what to tell the user."""
    folder = ReportFolder(path, results.path, results.inputs())
    study = Comparison(results)
    manifest = results.manifest
    heading = {"name": manifest.name, "title": manifest.title, "subtitle": summary.subtitle(study)}
    folder.write_baselines(Baselines(study).table())
    folder.write_comparisons(comparisons(study))
    with style.applied(_users_text(study)) as missing:
        typeset(heading, _blocks(study), folder, study.arms)
    results.write(path)
    found = conclusion(study)
    return [
        *warning_lines(found.warnings),
        *(f"Warning: {text}" for text in symptoms(study)),
        *(f"Note: {text}" for text in notes(study)),
        *(f"Note: {x} is not ours, so it was left as it is." for x in folder.left_alone),
        *(f"Warning: {text}" for text in privacy.warnings(results)),
        *([f"Note: {fonts.note(missing)}"] if missing else []),
        f"Report: {path / results.report.name}, and report.html beside it",
        "",
        *found.lines(),
    ]


def _users_text(study: Comparison) -> str:
    """Returns all the names that the user chose."""
    data = {(facts.name, facts.space) for facts in study.data}
    logged = {column for run in study.results.runs.values() for column in run.record.metrics}
    return repr([study.manifest.settings, study.arms, study.scored, data, logged])


def _blocks(study: Comparison) -> Iterator[Block]:
    for chapter in _MAIN_TEXT:
        yield from chapter(study)
    yield Heading("Appendix", new_page=True)
    yield Paragraph("What follows shows how the runs got there. The answer does not depend on it.")
    for chapter in _APPENDIX:
        yield from chapter(study)
