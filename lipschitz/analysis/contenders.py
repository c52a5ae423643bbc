"""The arms and conditions that an answer is about."""

import math

from lipschitz.analysis import failures, faults, league
from lipschitz.analysis.comparison import Comparison, remembered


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


def is_usable(study: Comparison, arm: str) -> bool:
    """Whether an arm neither copies the training set nor mostly diverges."""
    own = [condition for condition in conditions(study) if arm in study.ranking(condition)]
    copies = any(study.copies(condition, arm) for condition in own)
    return not copies and any(math.isfinite(study.median(condition, arm)) for condition in own)


def mostly_fails(study: Comparison, arm: str) -> bool:
    """Whether over half of an arm's runs diverged, collapsed or ended with a dead critic."""
    runs = study.runs[study.runs["condition"].isin(conditions(study)) & (study.runs["arm"] == arm)]
    found = failures.among(study, runs)
    return 2 * found.failed > found.runs
