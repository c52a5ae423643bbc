"""What the verdicts on the pairs add up to in one condition."""

import dataclasses
import enum
import math

from lipschitz.analysis import pairs, trials
from lipschitz.analysis.comparison import Comparison
from lipschitz.analysis.verdicts import Verdict


class Decision(enum.Enum):
    """Whether a condition has a winner, or why it has none."""

    WON = enum.auto()
    FOCUS_BEATEN = enum.auto()
    EQUIVALENT = enum.auto()
    UNDECIDED = enum.auto()
    DIFFERENT_DATA = enum.auto()


@dataclasses.dataclass(frozen=True, kw_only=True)
class Outcome:
    """How a condition has ended.

    Attributes:
        winner: The arm that beats every other one that does not copy, if there is one.
        standouts: The arms that beat another and are beaten by none, from the best median on.
    """

    decision: Decision
    winner: str | None = None
    standouts: tuple[str, ...] = ()


def outcome(study: Comparison, condition: str) -> Outcome:
    """Returns how a condition has ended."""
    if condition in study.mixed:
        return Outcome(decision=Decision.DIFFERENT_DATA)
    found = pairs.verdicts(study).within(condition)
    decided = [pair for pair in found if pair.decided]
    beaten = {pair.other for pair in decided}
    best = standouts(study, condition)
    honest = {arm for arm in rivals(study, condition) if not study.copies(condition, arm)}
    for arm in best:
        others = honest - {arm}
        if others and others <= {pair.other for pair in decided if pair.leader == arm}:
            return Outcome(decision=Decision.WON, winner=arm, standouts=best)
    if study.manifest.focus in beaten:
        decision = Decision.FOCUS_BEATEN
    elif found and all(pair.verdict is Verdict.EQUIVALENT for pair in found):
        decision = Decision.EQUIVALENT
    else:
        decision = Decision.UNDECIDED
    return Outcome(decision=decision, standouts=best)


def standouts(study: Comparison, condition: str, key: str | None = None) -> tuple[str, ...]:
    """Returns the arms that beat another and are beaten by none, by default on the study's measure.

    A study with a focus plans no test between its other arms. They are tested here all the same,
    or the focus would stand out alone among its equals, and a poor arm for beating a poorer focus.
    """
    key = key or study.key
    planned = pairs.verdicts_on(study, key, study.manifest.focus).within(condition)
    every = pairs.verdicts_on(study, key, None).within(condition)
    decided = [pair for pair in (*planned, *every) if pair.decided]
    leaders = {pair.leader for pair in decided}
    beaten = {pair.other for pair in decided}
    return tuple(arm for arm in study.ranking(condition) if arm in leaders - beaten)


def best_median(study: Comparison, condition: str) -> str | None:
    """Returns the one arm with the best median and the best mean, of those that do not copy."""
    arms = [arm for arm in study.ranking(condition) if not study.copies(condition, arm)]
    medians = [study.median(condition, arm) for arm in arms]
    if not arms or not math.isfinite(medians[0]) or medians[0] in medians[1:]:
        return None
    found = pairs.verdicts(study).within(condition)
    return None if any(x.other == arms[0] and x.leader in arms for x in found) else arms[0]


def rivals(study: Comparison, condition: str) -> set[str]:
    """Returns the arms that are planned in a condition, unless all their trials diverged."""
    planned = {run.arm for run in study.manifest.runs if run.condition == condition}
    return planned - {cell.arm for cell in trials.unchosen(study) if cell.condition == condition}
