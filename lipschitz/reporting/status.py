"""`lipschitz status`: a study's state in a few lines. It only reads, so the study may be live."""

from collections.abc import Iterator

import pandas as pd

from lipschitz.analysis import failures
from lipschitz.analysis.comparison import Comparison
from lipschitz.reporting.advice import symptoms
from lipschitz.reporting.chapters.selection import without_lone_condition
from lipschitz.reporting.conclusion import conclusion, warning_lines
from lipschitz.reporting.document import number
from lipschitz.store import privacy
from lipschitz.store.results import Results
from lipschitz.text import count, listing

_MOST_RUNS = 20


def status(results: Results) -> Iterator[str]:
    """Yields the lines to print."""
    study, busy = Comparison(results), results.folder.is_busy()
    table = results.results
    begun = table["run"].map(lambda run: results.folder.run(run).has_log())
    unended = table["status"] == "interrupted"
    states = table["status"].mask(unended, "waiting").mask(unended & begun, "begun")
    finished = results.manifest.complete and len(study.ended) == len(table)
    state = "running" if busy else "finished" if finished else "stopped; the same command goes on"
    tally = listing(f"{n:,} {name}" for name, n in states.value_counts().items())
    yield f"{results.manifest.name} is {state}. Of {count(len(table), 'run')}: {tally}."
    if not results.manifest.complete:
        yield "More runs will confirm what tuning chooses."
    if results.dropped:
        yield f"The folder also holds {count(results.dropped, 'run')} from earlier plans."

    yield "\n" + _cells(study, table.assign(state=states)).to_string(index=False)

    damaged = table["run"].map(lambda run: bool(results.runs[run].record.damaged))
    notable = table[states.isin(["begun", "failed", "diverged"]) | damaged]
    lengths = {run.run: run.steps for run in results.manifest.runs}
    if len(notable):
        yield ""
    for run in notable.sort_values("status", ascending=False).head(_MOST_RUNS).itertuples():
        if results.runs[run.run].record.damaged:
            yield f"{run.run}: {results.runs[run.run].cause}"
        elif run.status == "interrupted":
            step = max(run.steps, results.folder.run(run.run).logged_step())
            scores = study.history(run.run, study.key)
            score = f", {study.measure.label} {number(scores.iloc[-1])}" if len(scores) else ""
            yield f"{run.run}: at step {step:,} of {lengths[run.run]:,}{score}"
        else:
            cause = results.runs[run.run].cause.partition("\n")[0]
            yield f"{run.run}: {run.status} at step {run.steps:,} ({cause})"
    if len(notable) > _MOST_RUNS:
        yield f"and {len(notable) - _MOST_RUNS:,} more."
    yield from _dead_critics(study)
    yield from (f"\nWarning: {text}" for text in [*symptoms(study), *privacy.warnings(results)])
    found = conclusion(study)
    if found.warnings:
        yield "\n".join(["", *warning_lines(found.warnings)])
    yield "\n".join(["", *found.lines()])


def _dead_critics(study: Comparison) -> Iterator[str]:
    dead = study.ended[failures.outcomes(study, study.ended)["dead"]].sort_values("phase")
    if len(dead):
        yield ""
    for run, share in zip(dead["run"][:_MOST_RUNS], failures.dead_share(study, dead), strict=False):
        yield f"{run}: done, with a dead critic (no gradient at {share:.0%} of the points)"
    if len(dead) > _MOST_RUNS:
        yield f"and {len(dead) - _MOST_RUNS:,} more."


def _cells(study: Comparison, table: pd.DataFrame) -> pd.DataFrame:
    rows = [
        {
            "Phase": phase,
            "Condition": study.title(condition),
            "Arm": arm,
            "Ended": f"{runs['state'].isin(['done', 'diverged']).sum()} of {len(runs)}",
            "Diverged": (runs["state"] == "diverged").sum(),
            f"Median {study.measure.label}": (
                number(study.median(condition, arm)) if phase == "confirm" else ""
            ),
        }
        for (phase, condition, arm), runs in table.groupby(
            ["phase", "condition", "arm"], sort=False
        )
    ]
    return without_lone_condition(study, pd.DataFrame(rows))
