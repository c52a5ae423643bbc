"""What a reader must know before trusting the answer."""

import collections

from lipschitz.analysis import baselines, failures, stability
from lipschitz.analysis.comparison import Comparison
from lipschitz.analysis.league import is_league
from lipschitz.analysis.pairs import verdicts
from lipschitz.analysis.splits import splitting
from lipschitz.analysis.trials import stopped_runs
from lipschitz.data.splitting import Splitting
from lipschitz.measures import CLOSENESS, CLOSENESS_LIMIT, COPY_SHARE, DEFAULT_MEASURE
from lipschitz.reporting.failure_words import shares_of
from lipschitz.store.baselines import FITTED
from lipschitz.store.stored_gin import settings_in
from lipschitz.text import count, listing


def caveats(study: Comparison) -> list[str]:
    """Returns the warnings for the report's first page and the terminal."""
    checks = (
        _unfinished,
        _doubtful_data,
        _faults,
        dead_critics,
        _copying,
        _disqualified,
        _one_split,
        _unequal_arms,
        _unequal_budgets,
        _choices_at_an_edge,
        _still_improving,
        _unscored,
        _few_samples,
        _missing_curves,
    )
    return [text for check in checks if (text := check(study))]


def notes(study: Comparison) -> list[str]:
    """Returns what the runs noted, and what a newer way of scoring would add to this study."""
    arms = collections.defaultdict(list)
    for run in study.results.runs.values():
        for note in run.record.notes:
            arms[note].append(run.planned.arm)
    found = [f"For {listing(dict.fromkeys(names))}: {note}" for note, names in arms.items()]
    if study.key == "w1":
        found.append(
            f"This study ranks by plain W1, which rewards blur. Study.select_by = "
            f"{DEFAULT_MEASURE!r} ranks the stored runs by a measure that does not."
        )
    generates = any(data.splits for data in study.data)
    if generates and len(study.runs) and not baselines.Baselines(study):
        found.append("This folder has no baselines yet. Running the study again adds them.")
    return found


def dead_critics(study: Comparison) -> str:
    """Warns of compared runs that ended with a dead critic; until one has ended, of trials."""
    runs = study.runs if len(study.runs) else study.ended
    if not (shares := shares_of(failures.by_arm(study, runs), "dead")):
        return ""
    kind = "runs" if len(study.runs) else "tuning runs"
    return (
        f"Some {kind} ended with a dead critic: {shares}. "
        "They stay in the comparison, but show a failure to train more than the constraint's "
        "merit. Try a lower learning rate, a leaky activation or a higher clipping limit."
    )


def _copying(study: Comparison) -> str:
    if (runs := baselines.copying(study)).empty:
        return ""
    totals, counts = study.runs["arm"].value_counts(), runs["arm"].value_counts()
    shares = listing(f"{n} of {totals[arm]} for {arm}" for arm, n in counts.items())
    return (
        f"Some runs are copying the training set: {shares}. Of their "
        f"samples, {runs['copy_share'].median():.0%} are copies, against "
        f"{runs['copy_share_floor'].median():.0%} of held-out examples."
    )


def _disqualified(study: Comparison) -> str:
    found = []
    fitted = baselines.Baselines(study)
    for condition in study.conditions:
        where = f" in {study.title(condition)}" if len(study.conditions) > 1 else ""
        for arm in study.ranking(condition):
            if study.copies(condition, arm):
                found.append(f"{arm}{where} ({_evidence(study.copying_scores(condition, arm))})")
        for name in FITTED:
            if fitted.copies(condition, name):
                evidence = _evidence(fitted.copying_scores(condition, name))
                found.append(f"the baseline {name}{where} ({evidence})")
    if not found:
        return ""
    return (
        f"The samples of {listing(found)} replay the training set. "
        "What copies is never named the best."
    )


def _evidence(scores: dict[str, float]) -> str:
    if scores[CLOSENESS] > scores[CLOSENESS_LIMIT]:
        return f"a train closeness of {scores[CLOSENESS]:.2f}, where 0.5 is no copying"
    return f"{scores[COPY_SHARE]:.0%} copies"


def _one_split(study: Comparison) -> str:
    compared = [c for c in study.conditions if verdicts(study).within(c)]
    if not any(splitting(study, condition) is Splitting.FIXED for condition in compared):
        return ""
    text = (
        "Every seed was scored on the same held-out examples. The intervals leave out the luck of "
        "that split, so a lead may not hold on fresh data."
    )
    if settings_in(study.manifest.settings).get("Study.split_by_seed") == repr(False):
        text += " Study.split_by_seed = True gives each seed its own."
    return text


def _still_improving(study: Comparison) -> str:
    cells = [(c, arm) for c in study.conditions for arm in study.ranking(c)]
    if not (improving := [cell for cell in cells if stability.is_improving(study, *cell)]):
        return ""
    arms, many = collections.Counter(arm for _, arm in improving), len(study.conditions) > 1
    places = (f"{arm} (in {count(n, 'condition')})" if many else arm for arm, n in arms.items())
    runs = listing(places)
    if is_league(study):
        by_data = {c: listing(arm for x, arm in improving if x == c) for c, _ in improving}
        runs = ", and of ".join(f"{names} on {study.title(c)}" for c, names in by_data.items())
    return (
        f"The runs of {runs} were still improving at their end, so longer training may "
        "change the order. Raise Training.steps, and they go on from where they are."
    )


def _unfinished(study: Comparison) -> str:
    table = study.results.results
    missing = table.loc[~table.index.isin(study.ended.index), "status"].value_counts()
    parts = [f"{number} {status}" for status, number in missing.items()]
    if not parts and study.manifest.complete:
        return ""
    runs = f"of {count(len(table), 'run')}, {listing(parts)}" if parts else "tuning has not ended"
    records = {name: run.record for name, run in study.results.runs.items()}
    lost = [f"{name}/{record.damaged}" for name, record in records.items() if record.damaged]
    damage = f" Missing or damaged: {listing(lost[:3])}{', among others' * (len(lost) > 3)}."
    return (
        f"This study is unfinished: {runs}.{damage * bool(lost)} The same command goes on with it."
    )


def _doubtful_data(study: Comparison) -> str:
    found = {data.name: data.warnings for data in study.data if data.warnings}
    return " ".join(f"{name}: {' '.join(warnings)}" for name, warnings in found.items())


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
    logged = {key: measure for key, measure in study.measures.items() if not measure.costly}
    late = {m.label: n for key, m in logged.items() if (n := study.without_curve(key))}
    if not late:
        return ""
    return (
        f"There is no curve of {listing(late)} for {count(max(late.values()), 'run')}: that was "
        "scored from the stored weights, and not from the start of training."
    )


def _unequal_arms(study: Comparison) -> str:
    def values(key: str, condition: str) -> set[str]:
        settings = (x.differences | study.chosen(condition, x.name) for x in study.manifest.arms)
        return {repr(own[key]) for own in settings if key in own}

    # A setting that only some arms tuned makes no difference if they chose the others' value.
    tuned = {key for run in study.manifest.runs for key in run.swept}
    keys = [
        key
        for key in dict.fromkeys(key for arm in study.manifest.arms for key in arm.differences)
        if key not in tuned or any(len(values(key, c)) > 1 for c in study.conditions)
    ]
    if not keys:
        return ""
    return (
        f"The arms differ in more than the constraint: in {listing(keys)}. Unless each arm's "
        "values were tuned alike, they may be the cause of a difference."
    )


def _unequal_budgets(study: Comparison) -> str:
    trials = collections.Counter(run.arm for run in study.manifest.runs if run.phase == "tune")
    arms = [arm.name for arm in study.manifest.arms if not arm.inherits]
    if stopped_runs(study):  # then a trial counts by its share of the full length
        tuning = [run for run in study.manifest.runs if run.phase == "tune"]
        for arm in trials:
            steps = [run.steps for run in tuning if run.arm == arm]
            trials[arm] = round(sum(steps) / max(steps))
    if len({trials[arm] for arm in arms}) == 1:
        return ""
    budgets = listing(f"{count(trials[arm], 'run')} for {arm}" for arm in arms)
    return f"The tuning budgets are unequal, which favours the arm that got more: {budgets}."


def _choices_at_an_edge(study: Comparison) -> str:
    """A two-value grid is all edge. Zero is none, since few settings can go below it."""
    tried = collections.defaultdict(set)
    for run in study.manifest.runs:
        for key, value in run.swept.items():
            if type(value) in (int, float):
                tried[run.condition, run.arm, key].add(value)
    edges = dict.fromkeys(
        f"{key} for {arm}"
        for (condition, arm, key), values in tried.items()
        if len(values) > 1
        and study.chosen(condition, arm).get(key) in {min(values), max(values)} - {0}
    )
    if not edges:
        return ""
    return (
        "A chosen value lies at the edge of those tried, so a wider search may do better: "
        f"{listing(edges)}. Raise Sweep.widen to make one."
    )
