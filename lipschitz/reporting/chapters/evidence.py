"""The numbers behind the answer."""

import math
from collections.abc import Iterator

import pandas as pd

from lipschitz.analysis.comparison import Comparison, brief
from lipschitz.reporting.chapters.summary import MOST_ROWS
from lipschitz.reporting.document import Block, Heading, Paragraph, Table
from lipschitz.text import count

_LONGEST = 60


def chapter(study: Comparison) -> Iterator[Block]:
    """Yields the tests, every final measure, and the runs that did not end well."""
    tables = [
        table
        for make in (_estimates, _pairs, _measures, _bad_endings)
        if len((table := make(study)).rows)
    ]
    if tables:
        yield Heading("The evidence")
    if study.pairs:
        yield Paragraph(
            "One seed gives every arm the same initial weights, batches and latents, so arms are "
            "compared seed by seed, with Student's paired t-test. A diverged run enters the test "
            "as worse than all others. The p-values are corrected by Holm's method for "
            f"the study's {count(len(study.pairs), 'comparison')}, and a lead counts at "
            f"p \N{LESS-THAN OR EQUAL TO} {study.level}. The intervals are not corrected, and they "
            "cover the choice of seed, not the choice of held-out examples."
        )
    for table in tables:
        yield Table(table.name, study.without_lone_condition(table.rows), table.caption, _LONGEST)


def _estimates(study: Comparison) -> Table:
    rows = []
    for condition in study.conditions:
        for arm in study.ranking(condition):
            estimate = study.estimate(condition, arm)
            rows.append(
                {
                    "Condition": study.title(condition),
                    "Arm": arm,
                    "Seeds": len(study.cell(condition, arm)),
                    "Interquartile mean": estimate.value,
                    "95% from": estimate.low,
                    "to": estimate.high,
                }
            )
    caption = (
        f"The mean final {study.measure.label} without the best and the worst quarter of the "
        "seeds. Two arms can differ although these intervals overlap: the next table pairs them."
    )
    return Table("estimates", pd.DataFrame(rows), caption)


def _pairs(study: Comparison) -> Table:
    rows = [
        {
            "Condition": study.title(pair.condition),
            "Ahead": pair.leader,
            "Behind": pair.other,
            "Lead": pair.difference.mean,
            "95% from": pair.difference.interval[0],
            "to": pair.difference.interval[1],
            "Won": f"{pair.difference.wins} of {pair.difference.seeds}",
            "Chance": "{:.2f} ({:.2f}\N{EN DASH}{:.2f})".format(*pair.difference.improvement),
            "p": pair.p,
            "Verdict": "better" if pair.decided else "cannot tell",
        }
        for pair in study.pairs
    ]
    caption = (
        f"Each pair of arms. The lead is the mean difference in final {study.measure.label}. The "
        "chance, with its 95% interval, is the probability of improvement: that the arm which is "
        "ahead wins on one more seed."
    )
    return Table("comparisons", pd.DataFrame(rows), caption)


def _measures(study: Comparison) -> Table:
    keys = [key for key in study.measures if key in study.runs and study.runs[key].notna().any()]
    rows = []
    for condition in study.conditions if keys else []:
        for arm in study.ranking(condition):
            medians = {study.measures[key].label: study.median(condition, arm, key) for key in keys}
            rows.append({"Condition": study.title(condition), "Arm": arm, **medians})
        floors = {study.measures[key].label: study.floor(condition, key) for key in keys}
        if any(map(math.isfinite, floors.values())):
            rows.append({"Condition": study.title(condition), "Arm": "(real data)", **floors})
    worthwhile = len(keys) > 1 or len(study.conditions) > MOST_ROWS  # else page one has it all
    caption = "The median of every final measure over seeds, with diverged runs as the worst."
    return Table("measures", pd.DataFrame(rows if worthwhile else []), caption)


def _bad_endings(study: Comparison) -> Table:
    table = study.results.results
    tried = {run.run: brief(run.swept) for run in study.manifest.runs if run.phase == "tune"}
    rows = [
        {
            "Condition": study.title(run.condition),
            "Arm": run.arm,
            "Phase": f"tune: {tried[run.run]}" if run.run in tried else run.phase,
            "Seed": run.seed,
            "Status": run.status,
            "Step": run.steps,
            "Cause": study.results.runs[run.run].cause.partition("\n")[0][:80],
        }
        for run in table[table["status"].isin(["diverged", "failed"])].itertuples()
    ]
    caption = "Runs that diverged, with the term that was first not finite, and runs that crashed."
    return Table("mishaps", pd.DataFrame(rows), caption)
