"""What a reader must know before trusting the answer, from the gravest doubt on.

A kind of doubt is a class with a method `find`, and its place in `RANKED`. Its words are a function
in reporting/doubt_words.py.
"""

import collections
import dataclasses
from typing import Self

from lipschitz.analysis import (
    answer,
    baselines,
    contenders,
    failures,
    faults,
    pairs,
    recipes,
    stability,
)
from lipschitz.analysis.actions import Action, Compare, Watch, source, source_of
from lipschitz.analysis.answers.choice import Choice
from lipschitz.analysis.answers.focus import Focus
from lipschitz.analysis.comparison import AGGREGATION_KEY, Comparison, remembered
from lipschitz.analysis.failures import Failures
from lipschitz.analysis.splits import splitting
from lipschitz.analysis.trials import Cell
from lipschitz.analysis.tuned_elsewhere import other_data
from lipschitz.analysis.verdicts import ArmPair
from lipschitz.data.splitting import Splitting
from lipschitz.measures import CLOSENESS, CLOSENESS_LIMIT, COPY_CHANCE, COPY_SHARE, Measure
from lipschitz.store.baselines import FITTED

_USUAL_SEEDS = 5
_MOST_SEEDS = 50  # that are worth suggesting
_LEAK = 0.2
_LARGER_BUDGET = 4  # times the present one


@dataclasses.dataclass(frozen=True, kw_only=True)
class Doubt:
    """A reason not to take the answer as it stands.

    Attributes:
        remedy: What settles it. A doubt has none if it cannot change the answer, or if nothing
            would settle it. Only those with one are on page one.
    """

    remedy: Action | None = None

    @classmethod
    def find(cls, study: Comparison) -> Self | None:
        """Returns the study's doubt of this kind, if it has one."""
        raise NotImplementedError


@dataclasses.dataclass(frozen=True, kw_only=True)
class TunedElsewhere(Doubt):
    """The experiment's settings were tuned on one data set, and have met others."""

    tuned_for: str
    data: list[str]

    @classmethod
    def find(cls, study: Comparison) -> Self | None:
        names = other_data(study)
        for name, run in study.results.runs.items():
            if run.record.data and run.record.data.name in names:
                remedy = source_of(study, name).compare_on(run.record)
                return cls(tuned_for=str(study.manifest.tuned_for), data=names, remedy=remedy)
        return None


@dataclasses.dataclass(frozen=True, kw_only=True)
class Unfinished(Doubt):
    """Some runs have not ended, or are still to be planned.

    Attributes:
        missing: The number of those, by status.
        damaged: The files for which ended runs are due again.
    """

    runs: int
    missing: dict[str, int]
    damaged: list[str]

    @classmethod
    def find(cls, study: Comparison) -> Self | None:
        table = study.results.results
        due = table[~table.index.isin(study.ended.index)]
        if due.empty and study.manifest.complete:
            return None
        records = {name: run.record for name, run in study.results.runs.items()}
        holder = source_of(study, due["run"].iloc[0]) if len(due) else source(study)
        return cls(
            runs=len(table),
            missing={str(status): n for status, n in due["status"].value_counts().items()},
            damaged=[f"{name}/{x.damaged}" for name, x in records.items() if x.damaged],
            remedy=Watch(holder.folder) if holder.is_running else holder.rerun(),
        )


@dataclasses.dataclass(frozen=True, kw_only=True)
class FaultyAggregation(Doubt):
    """Runs train with a fault, and the study has no right runs to set them beside."""

    names: list[str]

    @classmethod
    def find(cls, study: Comparison) -> Self | None:
        if not study.manifest.faults or faults.counterparts(study):
            return None
        remedy = source(study).with_value(AGGREGATION_KEY, "@Aggregation()")
        return cls(names=list(study.manifest.faults), remedy=remedy)


@dataclasses.dataclass(frozen=True, kw_only=True)
class DoubtfulData(Doubt):
    """Something may be wrong with the data. `warnings` are by its name."""

    warnings: dict[str, tuple[str, ...]]

    @classmethod
    def find(cls, study: Comparison) -> Self | None:
        facts = {name: run.record.data for name, run in study.results.runs.items()}
        found = {run: data for run, data in facts.items() if data and data.warnings}
        if not found:
            return None
        warnings = {data.name: data.warnings for data in found.values()}
        return cls(warnings=warnings, remedy=source_of(study, next(iter(found))).rerun())


@dataclasses.dataclass(frozen=True, kw_only=True)
class OneSeed(Doubt):
    """Nothing shows how large the noise is."""

    @classmethod
    def find(cls, study: Comparison) -> Self | None:
        planned = {run.seed for run in study.manifest.runs if run.phase == "confirm"}
        if len(planned) != 1 or not pairs.verdicts(study).pairs:
            return None
        return cls(remedy=source(study).with_value("Study.seeds", str(_USUAL_SEEDS)))


@dataclasses.dataclass(frozen=True, kw_only=True)
class DeadCritics(Doubt):
    """Some compared runs ended with a dead critic; until one has ended, some trials."""

    failures: dict[str, Failures]
    are_trials: bool

    @classmethod
    def find(cls, study: Comparison) -> Self | None:
        runs = study.runs if len(study.runs) else study.ended
        dead = runs[failures.outcomes(study, runs)["dead"]]
        if dead.empty:
            return None
        remedy = None
        # A critic that a fault has killed is a finding, and so is one that a search has met.
        if len(study.runs) and dead["condition"].isin(contenders.conditions(study)).any():
            run = dead["run"].iloc[0]
            if study.record(run).settings.get("Mlp.leak") == repr(0.0):
                remedy = source_of(study, run).with_value("Mlp.leak", str(_LEAK))
            elif not recipes.are_tuned(study):
                remedy = source_of(study, run).tuned_alike()
        counts = {arm: x for arm, x in failures.by_arm(study, runs).items() if x.dead}
        return cls(failures=counts, are_trials=study.runs.empty, remedy=remedy)


@dataclasses.dataclass(frozen=True, kw_only=True)
class Copying(Doubt):
    """Some runs copy more of the training set than chance explains.

    Attributes:
        runs: By arm, how many do, and how many it has.
        share: Of their samples, in the median.
        chance: The same for held-out examples.
    """

    runs: dict[str, tuple[int, int]]
    share: float
    chance: float

    @classmethod
    def find(cls, study: Comparison) -> Self | None:
        runs = baselines.copying(study)
        if runs.empty:
            return None
        totals = study.runs["arm"].value_counts()
        return cls(
            runs={str(arm): (n, totals[str(arm)]) for arm, n in runs["arm"].value_counts().items()},
            share=runs[COPY_SHARE].median(),
            chance=runs[COPY_CHANCE].median(),
            remedy=source_of(study, runs["run"].iloc[0]).with_steps(0.5),
        )


@dataclasses.dataclass(frozen=True, kw_only=True)
class UnequalBudgets(Doubt):
    """The arms had different numbers of tuning runs."""

    budgets: dict[str, int]

    @classmethod
    def find(cls, study: Comparison) -> Self | None:
        budgets = recipes.budgets(study)
        if len(set(budgets.values())) <= 1:
            return None
        least = min(budgets, key=budgets.__getitem__)
        return cls(budgets=budgets, remedy=source(study, arm=least).tuned_alike())


@dataclasses.dataclass(frozen=True, kw_only=True)
class UnequalArms(Doubt):
    """The arms differ in more than the constraint, and in more than tuning them alike explains.

    Attributes:
        needs_edit: Whether the user has to choose the values that all arms are to share.
    """

    settings: list[str]
    needs_edit: bool

    @classmethod
    def find(cls, study: Comparison) -> Self | None:
        if recipes.share_their_constraint(study):
            return None  # What else sets them apart is then the study's question.
        keys = recipes.differences(study)
        tunable = [
            x for x in keys if x in recipes.RATES or recipes.belongs_to(study, x, recipes.OPTIMIZER)
        ]
        others = [key for key in keys if key not in tunable]
        if recipes.are_tuned(study):
            keys = others
        if not keys:
            return None
        # A constraint may need its own loss, and a fault is compared within each arm.
        needs_edit = not all(recipes.belongs_to(study, key, recipes.LOSS) for key in others)
        if faults.effects(study):
            remedy = None
        elif needs_edit:
            remedy = source(study).rerun()
        else:
            remedy = None if keys == others else source(study).tuned_alike()
        return cls(settings=keys, needs_edit=needs_edit, remedy=remedy)


@dataclasses.dataclass(frozen=True, kw_only=True)
class OneSplit(Doubt):
    """Every seed was scored on the same examples, so no interval allows for their luck."""

    @classmethod
    def find(cls, study: Comparison) -> Self | None:
        compared = [c for c in study.conditions if pairs.verdicts(study).within(c)]
        fixed = [c for c in compared if splitting(study, c) is Splitting.FIXED]
        if not fixed:
            return None
        holder = source(study, fixed[0])
        bindings: dict[str, str] = {}
        for setting, fair in (("Study.split_by_seed", "True"), ("Evaluation.split", "'test'")):
            bindings |= {key: fair for key, text in holder.bound(setting).items() if text != fair}
        return cls(remedy=holder.rerun(bindings) if bindings else None)


@dataclasses.dataclass(frozen=True, kw_only=True)
class SmallBudget(Doubt):
    """`lipschitz compare` sized the study, and more time could change its answer.

    Attributes:
        seconds: The budget.
        is_undecided: Whether the answer leaves arms level that more seeds could tell apart. If not,
            they were still improving, or their search had not reached its best.
    """

    seconds: float
    is_undecided: bool

    @classmethod
    def find(cls, study: Comparison) -> Self | None:
        seconds = study.manifest.budget
        if seconds is None or Unfinished.find(study):
            return None
        is_undecided = answer.is_undecided(study) and not answer.needs_more_data(study)
        if not is_undecided and not any(kind.find(study) for kind in SETTLED_BY_TIME):
            return None
        remedy = Compare(data=source(study).folder, seconds=_LARGER_BUDGET * seconds)
        return cls(seconds=seconds, is_undecided=is_undecided, remedy=remedy)


@dataclasses.dataclass(frozen=True, kw_only=True)
class StillImproving(Doubt):
    """Some arms gained notably in the last third of their steps."""

    cells: list[Cell]

    @classmethod
    def find(cls, study: Comparison) -> Self | None:
        cells = [Cell(c, arm) for c in contenders.conditions(study) for arm in study.ranking(c)]
        improving = [cell for cell in cells if stability.is_improving(study, *cell)]
        if not improving:
            return None
        counts = collections.Counter(cell.condition for cell in improving)
        worst = max(improving, key=lambda cell: counts[cell.condition])
        return cls(cells=improving, remedy=source(study, *worst).with_steps(2))


@dataclasses.dataclass(frozen=True, kw_only=True)
class AtAnEdge(Doubt):
    """Tuning chose a value at an end of those that it tried. `choices` are arms and settings."""

    choices: list[tuple[str, str]]

    @classmethod
    def find(cls, study: Comparison) -> Self | None:
        edges = recipes.at_an_edge(study)
        if not edges:
            return None
        holder = source(study, *edges[0][:2])
        rounds = max(map(int, holder.bound("Sweep.widen").values()), default=0)
        choices = list(dict.fromkeys((arm, key) for _, arm, key in edges))
        return cls(choices=choices, remedy=holder.with_value("Sweep.widen", str(rounds + 2)))


@dataclasses.dataclass(frozen=True, kw_only=True)
class FewSeeds(Doubt):
    """A pair that the answer leaves open would probably be decided by a few more seeds."""

    pair: ArmPair
    seeds: int

    @classmethod
    def find(cls, study: Comparison) -> Self | None:
        if not isinstance(answer.find(study), Choice | Focus):
            return None
        if Unfinished.find(study):  # The seeds that are still due may be enough.
            return None
        found = []
        for pair in answer.open_pairs(study):
            if not pair.difference.has_diverged:
                needed = pairs.verdicts(study).seeds_needed(pair)
                if needed and needed <= _MOST_SEEDS:
                    found.append((max(needed, pair.difference.seeds + 1), pair))
        if not found:
            return None
        seeds, pair = min(found, key=lambda item: item[0])
        holder = source(study, pair.conditions[0], pair.leader)
        return cls(pair=pair, seeds=seeds, remedy=holder.with_value("Study.seeds", str(seeds)))


@dataclasses.dataclass(frozen=True, kw_only=True)
class Copier:
    """An arm or a baseline whose samples replay the training set, with the scores that show it."""

    condition: str
    name: str
    is_baseline: bool
    scores: dict[str, float]


@dataclasses.dataclass(frozen=True, kw_only=True)
class Disqualified(Doubt):
    """Some arms or baselines cannot win. The answer allows for that already."""

    copiers: list[Copier]

    @classmethod
    def find(cls, study: Comparison) -> Self | None:
        found = []
        fitted = baselines.Baselines(study)
        for condition in study.conditions:
            for judge, names in ((study, study.ranking(condition)), (fitted, FITTED)):
                found += [
                    Copier(
                        condition=condition,
                        name=name,
                        is_baseline=judge is fitted,
                        scores=judge.copying_scores(condition, name),
                    )
                    for name in names
                    if judge.copies(condition, name)
                ]
        return cls(copiers=found) if found else None


@dataclasses.dataclass(frozen=True, kw_only=True)
class SomeRunsTooClose(Doubt):
    """Single runs are over the limit of train closeness, though their arm is not disqualified.

    Attributes:
        runs: By arm, how many are, and how many it has.
    """

    runs: dict[str, tuple[int, int]]

    @classmethod
    def find(cls, study: Comparison) -> Self | None:
        runs = study.runs
        is_over = study.diagnostic(runs, CLOSENESS) > study.diagnostic(runs, CLOSENESS_LIMIT)
        over = runs[is_over].itertuples()
        counts = collections.Counter(x.arm for x in over if not study.copies(x.condition, x.arm))
        if not counts:
            return None
        totals = runs["arm"].value_counts()
        return cls(runs={arm: (n, totals[arm]) for arm, n in counts.most_common()})


@dataclasses.dataclass(frozen=True, kw_only=True)
class Unscored(Doubt):
    """Some finished runs have no value of the study's measure."""

    runs: int

    @classmethod
    def find(cls, study: Comparison) -> Self | None:
        lost = (study.ended["status"] == "done") & study.ended[study.key].isna()
        return cls(runs=int(lost.sum())) if lost.any() else None


@dataclasses.dataclass(frozen=True, kw_only=True)
class FewImages(Doubt):
    """Fewer images were scored than there are features, which biases the Fréchet distance."""

    images: int
    features: int

    @classmethod
    def find(cls, study: Comparison) -> Self | None:
        for scoring in study.scorings:
            if scoring.features and scoring.features.count > scoring.examples:
                remedy = None
                if study.key == "frechet_distance":
                    remedy = source(study).with_value("Study.select_by", repr("kernel_distance"))
                return cls(images=scoring.examples, features=scoring.features.count, remedy=remedy)
        return None


@dataclasses.dataclass(frozen=True, kw_only=True)
class MissingCurves(Doubt):
    """Some measures were taken from the stored weights. `runs` counts those with no curve."""

    runs: dict[Measure, int]

    @classmethod
    def find(cls, study: Comparison) -> Self | None:
        logged = (measure for measure in study.measures.values() if not measure.costly)
        runs = {measure: n for measure in logged if (n := study.without_curve(measure.name))}
        return cls(runs=runs) if runs else None


# In a study with a budget, a larger one is the remedy for all of these.
SETTLED_BY_TIME: tuple[type[Doubt], ...] = (OneSeed, StillImproving, AtAnEdge, FewSeeds)
# While the study has one of these, its best model is not worth using.
URGENT: tuple[type[Doubt], ...] = (TunedElsewhere, Unfinished, FaultyAggregation)
RANKED: tuple[type[Doubt], ...] = (
    *URGENT,
    DoubtfulData,
    OneSeed,
    DeadCritics,
    Copying,
    UnequalBudgets,
    UnequalArms,
    OneSplit,
    SmallBudget,
    StillImproving,
    AtAnEdge,
    FewSeeds,
    Disqualified,
    SomeRunsTooClose,
    Unscored,
    FewImages,
    MissingCurves,
)


@remembered
def doubts(study: Comparison) -> list[Doubt]:
    """Returns the study's doubts, from the gravest on."""
    found = [doubt for kind in RANKED if (doubt := kind.find(study))]
    if study.manifest.budget is None:
        return found
    return [
        dataclasses.replace(doubt, remedy=None) if isinstance(doubt, SETTLED_BY_TIME) else doubt
        for doubt in found
    ]
