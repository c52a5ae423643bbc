"""The answer to a study's question. Which kind it is follows from what the study compares."""

import dataclasses

from lipschitz.analysis import baselines, contenders, faults, outcomes, pairs
from lipschitz.analysis.answers import aggregation, choice, focus
from lipschitz.analysis.answers.aggregation import Aggregation
from lipschitz.analysis.answers.choice import Choice
from lipschitz.analysis.answers.focus import Focus
from lipschitz.analysis.comparison import Comparison, remembered
from lipschitz.analysis.verdicts import ArmPair, Verdict


@dataclasses.dataclass(frozen=True, kw_only=True)
class NoResults:
    """No compared run has ended. `is_final` if none will, since tuning found nothing to confirm."""

    is_final: bool


@dataclasses.dataclass(frozen=True, kw_only=True)
class DifferentData:
    """Some arms cannot be compared. `groups` has the arms of each data set in one condition."""

    groups: list[list[str]]


@dataclasses.dataclass(frozen=True, kw_only=True)
class NothingToCompare:
    """The study has one arm, or no condition has results of two."""

    arms: tuple[str, ...]


Answer = NoResults | DifferentData | NothingToCompare | Choice | Focus | Aggregation


@dataclasses.dataclass(frozen=True, kw_only=True)
class SimpleModel:
    """How the arms that the answer is about stand to the best fitted baseline.

    Attributes:
        winners: Those of the arms that beat it in some condition.
        losers: Those that it beats in some condition.
        baselines: Its name in each condition.
        won: The conditions in which one of the arms beats it.
        lost: Those in which it beats them all.
        is_always_ahead: Whether its mean is better than theirs everywhere, if only by noise.
    """

    arms: tuple[str, ...]
    winners: tuple[str, ...]
    losers: tuple[str, ...]
    baselines: dict[str, str]
    won: tuple[str, ...]
    lost: tuple[str, ...]
    is_always_ahead: bool


@remembered
def find(study: Comparison) -> Answer:
    """Returns the study's answer."""
    if study.runs.empty:
        has_rivals = any(outcomes.rivals(study, condition) for condition in study.conditions)
        return NoResults(is_final=study.manifest.complete and not has_rivals)
    if faults.effects(study):
        return aggregation.find(study)
    if study.mixed:
        return DifferentData(groups=next(iter(study.mixed.values())))
    if not pairs.overall(study):
        return NothingToCompare(arms=tuple(contenders.order(study)))
    if study.manifest.focus:
        return focus.find(study, study.manifest.focus)
    return choice.find(study)


def subjects(study: Comparison) -> tuple[str, ...]:
    """Returns the arms that the answer is about."""
    match find(study):
        case Choice(arms=arms):
            return arms
        case Focus(arm=arm):
            return (arm,)
        case _:
            return tuple(contenders.order(study))


def is_undecided(study: Comparison) -> bool:
    """Whether the answer leaves arms level that are not shown to be equivalent."""
    match found := find(study):
        case Choice():
            return bool(found.level) or (len(found.arms) > 1 and not found.are_equivalent)
        case Focus():
            return bool(found.level_with)
        case _:
            return False


def open_pairs(study: Comparison) -> list[ArmPair]:
    """Returns the undecided pairs that have an arm that the answer is about."""
    arms = subjects(study)
    undecided = (pair for pair in pairs.overall(study) if pair.verdict is Verdict.UNDECIDED)
    return [pair for pair in undecided if pair.leader in arms or pair.other in arms]


def needs_more_data(study: Comparison) -> bool:
    """Whether the seeds share so much data that no number of them is likely to decide any pair."""

    def is_beyond_seeds(pair: ArmPair) -> bool:
        difference = pair.difference
        if difference.seeds < 2 or difference.has_diverged or not difference.overlap:
            return False
        return pairs.verdicts(study).seeds_needed(pair) is None

    found = open_pairs(study)
    return bool(found) and all(map(is_beyond_seeds, found))


def simple_model(study: Comparison) -> SimpleModel | None:
    """Returns how those arms, and a rival that is advised, stand to the best fitted baseline."""
    arms = subjects(study)
    answer = find(study)
    if isinstance(answer, Focus) and answer.advised != answer.arm:
        arms = (answer.arm, answer.advised)
    shown = contenders.conditions(study)
    found = [x for x in baselines.standings(study) if x.arm in arms and x.condition in shown]
    if not found:
        return None
    names = {x.condition: x.baseline for x in found}
    return SimpleModel(
        arms=arms,
        winners=tuple(arm for arm in arms if any(x.beats for x in found if x.arm == arm)),
        losers=tuple(arm for arm in arms if any(x.loses for x in found if x.arm == arm)),
        baselines=names,
        won=tuple(c for c in names if any(x.beats for x in found if x.condition == c)),
        lost=tuple(c for c in names if all(x.loses for x in found if x.condition == c)),
        is_always_ahead=not any(x.ahead for x in found),
    )
