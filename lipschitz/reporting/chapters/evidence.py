"""The numbers behind the answer."""

import dataclasses
from collections.abc import Iterable, Iterator

import pandas as pd

from lipschitz.analysis import estimates, failures, pairs
from lipschitz.analysis.baselines import Baselines
from lipschitz.analysis.comparison import Comparison
from lipschitz.analysis.labels import brief
from lipschitz.analysis.league import is_league
from lipschitz.analysis.pairs import verdicts
from lipschitz.analysis.splits import splitting
from lipschitz.data.splitting import Splitting
from lipschitz.measures import CLOSENESS
from lipschitz.reporting.chapters import paper, score_tables
from lipschitz.reporting.chapters.selection import without_lone_condition
from lipschitz.reporting.document import Block, Heading, Paragraph, Table
from lipschitz.text import count, short

_LONGEST = 60
_LONGEST_IN_MAIN_TEXT = 24


def chapter(study: Comparison) -> Iterator[Block]:
    """Yields the tests and the final measures, apart from tables that are too long."""
    if study.runs.empty:
        return
    yield Heading("The evidence")
    if verdicts(study).pairs:
        yield Paragraph(_method(study))
    if len(study.conditions) == 1:
        yield score_tables.by_arm(study)
    elif is_league(study):
        yield score_tables.by_condition(study)
    yield from _shown(study, (x for x in _tables(study) if len(x.rows) <= _LONGEST_IN_MAIN_TEXT))


def appendix(study: Comparison) -> Iterator[Block]:
    """Yields the long tables, and the runs that did not end well."""
    long = [table for table in _tables(study) if len(table.rows) > _LONGEST_IN_MAIN_TEXT]
    if tables := _shown(study, [*long, _estimates(study), _bad_endings(study)]):
        yield Heading("More tables")
        yield from tables


def _shown(study: Comparison, tables: Iterable[Table]) -> list[Table]:
    def rows(table: Table) -> pd.DataFrame:
        return without_lone_condition(study, table.rows)

    return [dataclasses.replace(x, rows=rows(x), most_rows=_LONGEST) for x in tables if len(x.rows)]


def _tables(study: Comparison) -> Iterator[Table]:
    if study.runs.empty:
        return
    yield from (paper.main_table(study), _pooled(study), _pairs(study), _failure_rates(study))
    caption = "The median of every measure that can rank, with diverged runs as the worst."
    if Baselines(study):
        caption += " A baseline's is over the same seeds, and baselines.csv has every baseline."
    yield score_tables.every_measure(study, "measures", list(study.measures.values()), caption)
    others = [x for x in study.scored.values() if x.headline and not x.ranks]
    others += [x for x in study.scored.values() if x.name == CLOSENESS]
    caption = (
        "The measures that cannot rank, since they are best where real data is. Both shares of "
        "neighbours and the train closeness are 0.5 for a perfect generator, and its density is 1."
    )
    yield score_tables.every_measure(study, "neighbours", others, caption)


def _method(study: Comparison) -> str:
    found = verdicts(study)
    focus = study.manifest.focus
    text = (
        "Arms are compared seed by seed, by Student's paired t-test. A diverged run enters as "
        f"worse than all others. {_splits(study)} The planned comparisons are "
        f"{f'{focus} with each other arm' if focus else 'all pairs of arms'}. "
    )
    if found.pooled:
        text += (
            f"They make two families: {count(len(found.pooled), 'comparison')} over all "
            "conditions together, in which a seed counts once, and those within each condition. "
            "Holm's method corrects each family at half the level"
        )
    else:
        text += f"Holm's method corrects for that family of {count(len(found.pairs), 'comparison')}"
    text += (
        ". The intervals are corrected likewise, so a lead counts just if its interval lies above "
        f"0, and then the p shown is at most {found.level}. "
    )
    if study.manifest.margin:
        margin = short(study.manifest.margin)
        text += f"Two arms are equivalent if that interval lies within {margin} of 0. "
    return text + (
        "The arms' failure rates, and their leads over each baseline, are families of their own. "
        "comparisons.csv has every lead."
    )


def _splits(study: Comparison) -> str:
    """Says what the intervals cover, for the condition in which that is least."""
    kinds = {splitting(study, c) for c in study.conditions if study.ranking(c)}
    if Splitting.FIXED in kinds:
        return "The intervals cover the choice of seed, and not that of the held-out examples."
    if Splitting.BY_SEED in kinds:
        return (
            "Each seed has its own training and test examples, and the test allows for their "
            "overlap (Nadeau and Bengio 2003), so an interval covers the lead on fresh data."
        )
    return "Each seed draws fresh examples, so an interval covers the lead on fresh data."


def _pooled(study: Comparison) -> Table:
    rows = [
        {
            "Ahead": pair.leader,
            "Behind": pair.other,
            "Conditions": len(pair.conditions),
            "Won": f"{pair.difference.wins} of {pair.difference.seeds}",
            "p": pair.p,
            "Verdict": pair.verdict.value,
        }
        for pair in verdicts(study).pooled
    ]
    caption = (
        "The planned pairs over all conditions together. Each condition weighs the same, and a "
        "seed is won on its mean over them. So the test rewards a steady lead, and not a large "
        "one. An arm can win on every seed and still not beat the other, since p allows for the "
        "number of pairs and for any data that the seeds share."
    )
    if verdicts(study).unpooled:
        caption += " Those with faulty aggregation are left out."
    return Table("pooled", pd.DataFrame(rows), caption)


def _failure_rates(study: Comparison) -> Table:
    counts = failures.by_arm(study, study.runs)
    failed = {arm: f"{x.failed} of {x.runs}" for arm, x in counts.items()}
    has_failures = any(x.failed for x in counts.values())
    rows = [
        {
            "Steadier": pair.steadier,
            "Its failed runs": failed[pair.steadier],
            "Other": pair.other,
            "Other's failed runs": failed[pair.other],
            "p": pair.p,
            "Verdict": "fails less" if pair.decided else "cannot tell",
        }
        for pair in (failures.compared(study) if has_failures else ())
    ]
    caption = (
        "Runs that diverged, collapsed or ended with a dead critic. The rank test compares each "
        "seed's share of such runs."
    )
    return Table("failure_rates", pd.DataFrame(rows), caption)


def _estimates(study: Comparison) -> Table:
    rows = []
    for condition in study.conditions:
        for arm in study.ranking(condition):
            estimate = estimates.score(study, condition, arm)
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
        "seeds. Two arms can differ although these intervals overlap, since the tests pair them."
    )
    return Table("estimates", pd.DataFrame(rows), caption)


def _pairs(study: Comparison) -> Table:
    rows = [
        {
            "Condition": study.title(pair.conditions[0]),
            "Ahead": pair.leader,
            "Behind": pair.other,
            "Lead": pair.difference.mean,
            "95% from": pairs.lead(study, pair).low,
            "to": pairs.lead(study, pair).high,
            "Won": f"{pair.difference.wins} of {pair.difference.seeds}",
            "Chance": "{:.2f} ({:.2f}\N{EN DASH}{:.2f})".format(*pair.difference.improvement),
            "p": pair.p,
            "Verdict": pair.verdict.value,
        }
        for pair in verdicts(study).pairs
    ]
    caption = (
        f"Each planned pair. The lead is the mean difference in final {study.measure.label}. The "
        "chance, with its 95% interval, is the probability of improvement: that the arm which is "
        "ahead wins on one more seed. A diverged run counts as trailing the worst other run by the "
        "range of them all."
    )
    return Table("comparisons", pd.DataFrame(rows), caption)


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
