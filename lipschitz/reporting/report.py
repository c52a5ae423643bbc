"""Puts the report together."""

import itertools
from pathlib import Path

from lipschitz.analysis.comparison import Comparison
from lipschitz.reporting import style, verdict
from lipschitz.reporting.advice import symptoms
from lipschitz.reporting.caveats import caveats
from lipschitz.reporting.chapters import (
    aggregation,
    critic,
    curves,
    evidence,
    samples,
    settings,
    slopes,
    stability,
    summary,
    tuning,
)
from lipschitz.reporting.typesetting import typeset
from lipschitz.store.report_folder import ReportFolder
from lipschitz.store.results import Results

_CHAPTERS = (
    summary,
    aggregation,
    stability,
    curves,
    samples,
    slopes,
    critic,
    tuning,
    evidence,
    settings,
)


def write_report(results: Results, path: Path) -> list[str]:
    """Writes the PDF, its figures and tables, and results.csv. Returns the answer and warnings."""
    folder, study = ReportFolder(path, results.path), Comparison(results)
    manifest = results.manifest
    heading = {"name": manifest.name, "title": manifest.title, "subtitle": summary.subtitle(study)}
    with style.applied():
        typeset(heading, itertools.chain(*(part.chapter(study) for part in _CHAPTERS)), folder)
    results.write(path)
    return [
        *verdict.answer(study),
        *(f"Warning: {text}" for text in caveats(study) + symptoms(study)),
    ]
