"""Sentences on how the arms stand to the baselines and to real data."""

import collections

from lipschitz.analysis.baselines import Baselines, Standing, standings, unlike_real
from lipschitz.analysis.comparison import Comparison
from lipschitz.analysis.verdicts import Verdict
from lipschitz.reporting.document import number
from lipschitz.store.baselines import MIXTURE
from lipschitz.text import count, listing


def standing(study: Comparison) -> str:
    """Says which arms beat the best fitted baseline, or plainly that none does."""
    baselines = Baselines(study)
    if not (found := standings(study)):
        return ""
    if len(study.conditions) > 1:
        return _across_conditions(found)
    (condition,) = study.conditions
    name = found[0].baseline
    score = number(baselines.value(condition, name))
    if name == MIXTURE and (mixture := baselines.mixture(condition)):
        name = f"tuned {name} of {mixture.components}"
    best = f"the best fitted baseline ({name}, {score})"
    winners = [x.arm for x in found if x.beats]
    losers = [x.arm for x in found if x.loses]
    close = [x.arm for x in found if x.pair.verdict is Verdict.UNDECIDED]
    sentence = f"{_subject(winners, 'beat')} {best}." if winners else f"No arm beats {best}."
    if losers:
        sentence += f" It beats {listing(losers)}."
    if close:
        sentence += f" These runs cannot tell it from {listing(close)}."
    leader = found[0].arm
    if unlike := [x.label for x in unlike_real(study, condition, leader)]:
        sentence += (
            f" The samples of {leader} lie outside real data's interval in {listing(unlike)}."
        )
    return sentence


def _subject(arms: list[str], verb: str) -> str:
    return f"The arm {arms[0]} {verb}s" if len(arms) == 1 else f"The arms {listing(arms)} {verb}"


def _across_conditions(found: list[Standing]) -> str:
    total = count(len({x.condition for x in found}), "condition")
    best = f"the best fitted baseline ({listing(dict.fromkeys(x.baseline for x in found))})"
    if not (wins := collections.Counter(x.arm for x in found if x.beats)):
        ahead = len({x.condition for x in found if x.ahead and x.pair.verdict is Verdict.UNDECIDED})
        close = f" In {ahead}, an arm leads it by no more than noise." if ahead else ""
        return f"No arm beats {best} in any of {total}.{close}"
    tally = listing(f"{arm} in {n}" for arm, n in wins.most_common())
    return f"Of {total}, {best} is beaten by {tally}."
