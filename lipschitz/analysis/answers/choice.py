"""The answer to the question: which of these arms should I use?"""

import dataclasses
import itertools

from lipschitz.analysis import contenders, outcomes, pairs
from lipschitz.analysis.comparison import Comparison
from lipschitz.analysis.trials import unchosen
from lipschitz.analysis.verdicts import ArmPair, Verdict


@dataclasses.dataclass(frozen=True, kw_only=True)
class Choice:
    """Which arms to use.

    Attributes:
        arms: Those that beat another and are beaten by none; if there are none, all that can be
            used, less those that mostly fail if others do not. Their order is no finding.
        is_decided: Whether they beat any arm.
        beaten: The arms that each of them beats.
        wins: For each of them, its win over the best arm that it beats.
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
    wins: tuple[ArmPair, ...]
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


def find(study: Comparison) -> Choice:
    """Returns the answer of a study in which no arm is under study."""
    order = contenders.order(study)
    found = pairs.overall(study)
    wins = {(pair.leader, pair.other): pair for pair in found if pair.decided}
    usable = [arm for arm in order if contenders.is_usable(study, arm)]
    unusable = [arm for arm in order if arm not in usable]
    unusable += [cell.arm for cell in unchosen(study) if cell.arm not in (*usable, *unusable)]
    unbeaten = [arm for arm in usable if not any(loser == arm for _, loser in wins)]
    best = [arm for arm in unbeaten if any(winner == arm for winner, _ in wins)]
    local_wins = [pair for pair in pairs.verdicts(study).pairs if pair.decided]
    # Of several arms that are good on the whole, those that lose nowhere are the safer choice. One
    # that ranks behind a loser is not: it may have escaped a loss only by being noisy.
    losers = {pair.other for pair in local_wins}
    best = list(itertools.takewhile(lambda arm: arm not in losers, best)) or best
    # With few seeds, even an arm that learns nothing may escape a loss.
    sound = [arm for arm in usable if not contenders.mostly_fails(study, arm)]
    arms = best or sound or usable

    beaten = [arm for arm in order if best and all((x, arm) in wins for x in best)]
    among = [pair for pair in found if pair.leader in arms and pair.other in arms]
    lead: ArmPair | None
    if beaten:
        own_wins = (wins[winner, loser] for winner in best for loser in beaten)
        lead = min(own_wins, key=lambda pair: pair.size)
    else:
        lead = None if best else max(among, key=lambda pair: pair.size, default=None)
    # An arm that has no result yet is not beaten either.
    everyone = dict.fromkeys([*order, *study.arms])
    others = [arm for arm in everyone if arm not in arms and arm not in unusable]
    winners = {c: outcomes.outcome(study, c).winner for c in contenders.conditions(study)}
    return Choice(
        arms=tuple(arms),
        is_decided=bool(best),
        beaten=tuple(beaten),
        wins=tuple(next(wins[x, arm] for arm in order if (x, arm) in wins) for x in best),
        level=tuple(arm for arm in others if not any((x, arm) in wins for x in arms)),
        unusable=tuple(dict.fromkeys(unusable)),
        lead=lead,
        are_equivalent=bool(among) and all(x.verdict is Verdict.EQUIVALENT for x in among),
        upsets=tuple(pair for pair in local_wins if pair.other in arms),
        winners={condition: arm for condition, arm in winners.items() if arm},
    )
