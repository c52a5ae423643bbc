"""What a reader must know before trusting the answer."""

import collections

from lipschitz.analysis.comparison import Comparison
from lipschitz.text import count, listing


def caveats(study: Comparison) -> list[str]:
    """Returns the warnings for the report's first page and the terminal."""
    checks = (
        _unfinished,
        _faults,
        _unequal_arms,
        _unequal_budgets,
        _choices_at_an_edge,
        _unscored,
        _few_samples,
        _missing_curves,
    )
    return [text for check in checks if (text := check(study))]


def _unfinished(study: Comparison) -> str:
    table = study.results.results
    missing = table.loc[~table.index.isin(study.ended.index), "status"].value_counts()
    parts = [f"{number} {status}" for status, number in missing.items()]
    if not parts and study.manifest.complete:
        return ""
    runs = f"of {count(len(table), 'run')}, {listing(parts)}" if parts else "tuning has not ended"
    return f"This study is unfinished: {runs}. The same command goes on with it."


def _faults(study: Comparison) -> str:
    if not study.manifest.faults:
        return ""
    return (
        "This study trains with faulty aggregation on purpose: "
        f"{listing(study.manifest.faults)}. Such runs show the fault, not the constraint's merit."
    )


def _unscored(study: Comparison) -> str:
    lost = (study.ended["status"] == "done") & study.ended[study.key].isna()
    if not lost.any():
        return ""
    return (
        f"The {study.measure.label} is not a number in {count(lost.sum(), 'finished run')}. "
        "Such a run ranks last, as a diverged one does."
    )


def _few_samples(study: Comparison) -> str:
    for scoring in study.scorings:
        if scoring.features and scoring.features.count > scoring.examples:
            return (
                f"Only {scoring.examples:,} images are scored in {scoring.features.count:,} "
                "features, so the Fr\N{LATIN SMALL LETTER E WITH ACUTE}chet distance is strongly "
                "biased. Go by the kernel distance, or score more images."
            )
    return ""


def _missing_curves(study: Comparison) -> str:
    late = {m.label: n for key, m in study.measures.items() if (n := study.without_curve(key))}
    if not late:
        return ""
    return (
        f"There is no curve of {listing(late)} for {count(max(late.values()), 'run')}: that was "
        "scored from the stored weights, and not from the start of training."
    )


def _unequal_arms(study: Comparison) -> str:
    keys = dict.fromkeys(key for arm in study.manifest.arms for key in arm.differences)
    if not keys:
        return ""
    return (
        f"The arms differ in more than the constraint: in {listing(keys)}. Unless each arm's "
        "values were tuned alike, they may be the cause of a difference."
    )


def _unequal_budgets(study: Comparison) -> str:
    trials = collections.Counter(run.arm for run in study.manifest.runs if run.phase == "tune")
    if len({trials[arm] for arm in study.arms}) == 1:
        return ""
    budgets = listing(f"{count(trials[arm], 'run')} for {arm}" for arm in study.arms)
    return f"The tuning budgets are unequal, which favours the arm that got more: {budgets}."


def _choices_at_an_edge(study: Comparison) -> str:
    tried = collections.defaultdict(set)
    for run in study.manifest.runs:
        for key, value in run.swept.items():
            if isinstance(value, int | float):
                tried[run.arm, key].add(value)
    edges = [
        f"{key} for {arm}"
        for (arm, key), values in tried.items()
        if len(values) > 2
        and any(
            study.chosen(c, arm).get(key) in (min(values), max(values)) for c in study.conditions
        )
    ]
    if not edges:
        return ""
    return (
        "A chosen value lies at the edge of those tried, so a wider search may do better: "
        f"{listing(edges)}."
    )
