"""Whether settings that were tuned on one data set have met another."""

from lipschitz.analysis.comparison import Comparison


def other_data(study: Comparison) -> list[str]:
    """Returns the names of the data on which untuned runs used another data set's settings."""
    tuned_for = study.manifest.tuned_for
    if tuned_for is None:
        return []
    names = []
    for run in study.results.runs.values():
        data = run.record.data
        if data and not run.planned.swept and not _is_named(data.name, tuned_for):
            names.append(data.name)
    return list(dict.fromkeys(names))


def _is_named(name: str, wanted: str) -> bool:
    """A file counts with or without its suffixes, so that 'adult' is also adult.csv.gz."""
    return wanted.lower() in (name.lower(), name.lower().partition(".")[0])
