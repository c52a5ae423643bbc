"""The answer to a study's question. Which kind it is follows from what the study compares."""

import dataclasses
import itertools
import math
from collections.abc import Sequence

import numpy as np
import pandas as pd

from lipschitz.analysis import baselines, conventions, faults, league, outcomes, pairs
from lipschitz.analysis.comparison import Comparison, remembered
from lipschitz.analysis.faults import Harm
from lipschitz.analysis.trials import unchosen
from lipschitz.analysis.verdicts import ArmPair, Verdict

_SAME_TIME = 0.1  # as a share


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


@dataclasses.dataclass(frozen=True, kw_only=True)
class Choice:
    """Which arms to use.

    Attributes:
        arms: Those that beat another and are beaten by none; if there are none, all that can be
            used. Their order is no finding.
        is_decided: Whether they beat any arm.
        beaten: The arms that each of them beats.
        level: The other usable arms that none of them beats.
        unusable: The arms that copy the training set, or mostly diverge.
        lead: The narrowest of those wins. If nothing is decided, the largest difference.
        are_equivalent: Whether all of `arms` are within the study's margin of each other.
        upsets: The pairs in which one of `arms` is beaten in a single condition.
        winners: By condition, the arm that beats all others there.
    """

    arms: tuple[str, ...]
    is_decided: bool
    beaten: tuple[str, ...]
    level: tuple[str, ...]
    unusable: tuple[str, ...]
    lead: ArmPair | None
    are_equivalent: bool
    upsets: tuple[ArmPair, ...]
    winners: dict[str, str]

    @property
    def leader(self) -> str | None:
        """The one arm that is shown to be the best, if there is one."""
        if self.is_decided and len(self.arms) == 1 and not self.level:
            return self.arms[0]
        return None


@dataclasses.dataclass(frozen=True, kw_only=True)
class Focus:
    """How the arm under study stands to its rivals, over all conditions.

    Attributes:
        is_usable: Whether it neither copies the training set nor mostly diverges.
        better_than: The rivals that it beats.
        worse_than: Those that beat it.
        equivalent_to: Those within the study's margin of it.
        level_with: Those that the runs cannot tell from it.
        win: Its largest lead in one condition. One that is decided comes before any other.
        loss: Likewise a rival's.
        rival: The best of those that beat it, or else of those level with it, or else of all.
        time: Its training time over that rival's, in the median over seeds; or NaN.
        time_differs: Whether that is notably far from 1, with every seed on the same side.
    """

    arm: str
    is_usable: bool
    better_than: tuple[str, ...]
    worse_than: tuple[str, ...]
    equivalent_to: tuple[str, ...]
    level_with: tuple[str, ...]
    win: ArmPair | None
    loss: ArmPair | None
    rival: str
    time: float
    time_differs: bool

    @property
    def advised(self) -> str:
        """The arm to use. A rival stands until the arm under study has beaten it."""
        if self.is_usable and not (self.worse_than or self.equivalent_to or self.level_with):
            return self.arm
        return self.rival


@dataclasses.dataclass(frozen=True, kw_only=True)
class Divergence:
    """How many runs diverge under a fault in one setting, and how many do without it."""

    fault: str
    setting: str
    runs: int
    faulty: int
    right: int


@dataclasses.dataclass(frozen=True, kw_only=True)
class Aggregation:
    """What faulty aggregation does.

    Attributes:
        check: What the audit says of the right convention, if there is an audit.
        harmful: The faults that make some arm's result worse, beyond noise.
        harmed: The arms to which some fault does that, or none if it is all of them.
        divergence: The fault and setting with the most diverged runs beyond those of the right one.
    """

    check: conventions.Check | None
    harmful: tuple[str, ...]
    harmed: tuple[str, ...]
    divergence: Divergence | None


Answer = NoResults | DifferentData | NothingToCompare | Choice | Focus | Aggregation


@dataclasses.dataclass(frozen=True, kw_only=True)
class SimpleModel:
    """How the arms that the answer is about stand to the best fitted baseline.

    Attributes:
        winners: Those of the arms that beat it in some condition.
        baselines: Its name in each condition.
        won: The conditions in which one of the arms beats it.
        lost: Those in which it beats them all.
    """

    arms: tuple[str, ...]
    winners: tuple[str, ...]
    baselines: dict[str, str]
    won: tuple[str, ...]
    lost: tuple[str, ...]


@remembered
def find(study: Comparison) -> Answer:
    """Returns the study's answer."""
    if study.runs.empty:
        has_rivals = any(outcomes.rivals(study, condition) for condition in study.conditions)
        return NoResults(is_final=study.manifest.complete and not has_rivals)
    if faults.effects(study):
        return _aggregation(study)
    if study.mixed:
        return DifferentData(groups=next(iter(study.mixed.values())))
    if not pairs.overall(study):
        return NothingToCompare(arms=tuple(order(study)))
    if study.manifest.focus:
        return _focus(study, study.manifest.focus)
    return _choice(study)


def conditions(study: Comparison) -> list[str]:
    """Returns the conditions with results. Those with a fault count only if none is without."""
    names = faults.sound_conditions(study) if faults.effects(study) else study.conditions
    return [condition for condition in names if study.ranking(condition)]


@remembered
def order(study: Comparison) -> list[str]:
    """Returns the arms with results, from the best on. It is an order to list them in, no more."""
    shown = conditions(study)
    ranked = []
    if len(shown) > 1 and not faults.effects(study):
        ranked = [place.arm for place in league.standings(study)]
    return list(dict.fromkeys([*ranked, *(arm for c in shown for arm in study.ranking(c))]))


def subjects(study: Comparison) -> tuple[str, ...]:
    """Returns the arms that the answer is about."""
    match find(study):
        case Choice(arms=arms):
            return arms
        case Focus(arm=arm):
            return (arm,)
        case _:
            return tuple(order(study))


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
    if isinstance(focus := find(study), Focus) and focus.advised != focus.arm:
        arms = (focus.arm, focus.advised)
    shown = conditions(study)
    found = [x for x in baselines.standings(study) if x.arm in arms and x.condition in shown]
    if not found:
        return None
    names = {x.condition: x.baseline for x in found}
    return SimpleModel(
        arms=arms,
        winners=tuple(arm for arm in arms if any(x.beats for x in found if x.arm == arm)),
        baselines=names,
        won=tuple(c for c in names if any(x.beats for x in found if x.condition == c)),
        lost=tuple(c for c in names if all(x.loses for x in found if x.condition == c)),
    )


def _is_usable(study: Comparison, arm: str) -> bool:
    own = [condition for condition in conditions(study) if arm in study.ranking(condition)]
    copies = any(study.copies(condition, arm) for condition in own)
    return not copies and any(math.isfinite(study.median(condition, arm)) for condition in own)


def _choice(study: Comparison) -> Choice:
    found = pairs.overall(study)
    wins = {(pair.leader, pair.other): pair for pair in found if pair.decided}
    usable = [arm for arm in order(study) if _is_usable(study, arm)]
    unusable = [arm for arm in order(study) if arm not in usable]
    unusable += [cell.arm for cell in unchosen(study) if cell.arm not in (*usable, *unusable)]
    unbeaten = [arm for arm in usable if not any(loser == arm for _, loser in wins)]
    best = [arm for arm in unbeaten if any(winner == arm for winner, _ in wins)]
    local_wins = [pair for pair in pairs.verdicts(study).pairs if pair.decided]
    # Of several arms that are good on the whole, those that lose nowhere are the safer choice. One
    # that ranks behind a loser is not: it may have escaped a loss only by being noisy.
    losers = {pair.other for pair in local_wins}
    best = list(itertools.takewhile(lambda arm: arm not in losers, best)) or best
    arms = best or usable

    beaten = [arm for arm in order(study) if best and all((x, arm) in wins for x in best)]
    among = [pair for pair in found if pair.leader in arms and pair.other in arms]
    lead: ArmPair | None
    if beaten:
        lead = min((wins[winner, loser] for winner in best for loser in beaten), key=_size)
    else:
        lead = None if best else max(among, key=_size, default=None)
    # An arm that has no result yet is not beaten either.
    everyone = dict.fromkeys([*order(study), *study.arms])
    others = [arm for arm in everyone if arm not in arms and arm not in unusable]
    winners = {c: outcomes.outcome(study, c).winner for c in conditions(study)}
    return Choice(
        arms=tuple(arms),
        is_decided=bool(best),
        beaten=tuple(beaten),
        level=tuple(arm for arm in others if not any((x, arm) in wins for x in arms)),
        unusable=tuple(dict.fromkeys(unusable)),
        lead=lead,
        are_equivalent=bool(among) and all(x.verdict is Verdict.EQUIVALENT for x in among),
        upsets=tuple(pair for pair in local_wins if pair.other in arms),
        winners={condition: arm for condition, arm in winners.items() if arm},
    )


def _size(pair: ArmPair) -> float:
    return pair.difference.mean if pair.difference.seeds else 0.0


def _focus(study: Comparison, arm: str) -> Focus:
    found = {x.other if x.leader == arm else x.leader: x for x in pairs.overall(study)}
    rivals = [rival for rival in order(study) if rival in found]

    def those(verdict: Verdict) -> tuple[str, ...]:
        return tuple(rival for rival in rivals if found[rival].verdict is verdict)

    worse_than = tuple(x for x in those(Verdict.BETTER) if found[x].leader == x)
    # A rival that copies or mostly diverges is no reason to do without the arm.
    usable = [rival for rival in rivals if _is_usable(study, rival)]
    equals = [x for x in usable if found[x].verdict in (Verdict.EQUIVALENT, Verdict.UNDECIDED)]
    rival = (worse_than or equals or usable or rivals)[0]
    times = _time_ratios(study, arm, rival)
    time = float(np.median(times)) if len(times) else math.nan
    local = [x for x in pairs.verdicts(study).pairs if _size(x) > 0 and not x.leader_copies]
    return Focus(
        arm=arm,
        is_usable=_is_usable(study, arm),
        better_than=tuple(x for x in those(Verdict.BETTER) if found[x].leader == arm),
        worse_than=worse_than,
        equivalent_to=tuple(x for x in those(Verdict.EQUIVALENT) if x in usable),
        level_with=tuple(x for x in those(Verdict.UNDECIDED) if x in usable),
        win=_largest(study, [pair for pair in local if pair.leader == arm]),
        loss=_largest(study, [pair for pair in local if pair.other == arm]),
        rival=rival,
        time=time,
        time_differs=abs(time - 1) > _SAME_TIME and not times.min() <= 1 <= times.max(),
    )


def _largest(study: Comparison, found: Sequence[ArmPair]) -> ArmPair | None:
    """Data sets differ in scale, so a lead counts as a share of the scores on its own data."""
    scores = study.runs[study.key].abs().groupby(study.runs["condition"].map(study.problem)).mean()

    def size(pair: ArmPair) -> tuple[bool, float]:
        scale = scores[study.problem(pair.conditions[0])]
        return pair.decided, _size(pair) / (scale if scale > 0 else 1)

    return max(found, key=size, default=None)


def _time_ratios(study: Comparison, arm: str, rival: str) -> pd.Series:
    """Returns the arm's training time over the rival's, for each seed on which both finished."""
    done = study.runs[(study.runs["status"] == "done") & (study.runs["train_seconds"] > 0)]
    own, theirs = (
        done[done["arm"] == name].set_index(["condition", "seed"])["train_seconds"]
        for name in (arm, rival)
    )
    return (own / theirs).dropna()


def _aggregation(study: Comparison) -> Aggregation:
    effects = faults.effects(study)
    audit = faults.audit_as_trained(study)
    divergences = []
    for setting, fault in dict.fromkeys((x.setting, x.fault) for x in effects):
        own = [x for x in effects if (x.setting, x.fault) == (setting, fault)]
        divergence = Divergence(
            fault=fault,
            setting=setting,
            runs=sum(len(x.faulty) for x in own),
            faulty=sum(int(np.isinf(x.faulty).sum()) for x in own),
            right=sum(int(np.isinf(x.right).sum()) for x in own),
        )
        if divergence.faulty > divergence.right:
            divergences.append(divergence)
    worse = [effect for effect in effects if effect.verdict is Harm.WORSE]
    harmed = tuple(dict.fromkeys(effect.arm for effect in worse))
    return Aggregation(
        check=None if audit is None else conventions.check(audit),
        harmful=tuple(dict.fromkeys(effect.fault for effect in worse)),
        harmed=harmed if len(harmed) < len(study.arms) else (),
        divergence=max(divergences, key=lambda x: x.faulty - x.right, default=None),
    )
