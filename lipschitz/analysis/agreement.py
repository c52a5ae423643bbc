"""Whether the other measures put the arms in the same order as the one that ranks them."""

import itertools
import math

import numpy as np

from lipschitz.analysis.comparison import Comparison
from lipschitz.measures import Measure


def reversals(study: Comparison) -> dict[tuple[str, str], list[Measure]]:
    """Returns, by the arm ahead and the arm behind, the measures that have it the other way round.

    An arm is ahead if its median is the better in more conditions. The best arms come first.
    """
    measures = [x for x in study.scored.values() if x.ranks or x.ideal is not None]
    costs = {
        (measure.name, arm): np.array([_cost(study, c, arm, measure) for c in study.conditions])
        for measure in measures
        for arm in study.arms
    }

    def lead(name: str, first: str, second: str) -> int:
        ours, theirs = costs[name, first], costs[name, second]
        return int((ours < theirs).sum() - (ours > theirs).sum())

    order = sorted(study.arms, key=lambda x: -sum(lead(study.key, x, y) for y in study.arms))
    found = {
        pair: [measure for measure in measures if lead(measure.name, *pair) < 0]
        for pair in itertools.combinations(order, 2)
        if lead(study.key, *pair) > 0
    }
    return {pair: against for pair, against in found.items() if against}


def _cost(study: Comparison, condition: str, arm: str, measure: Measure) -> float:
    if math.isinf(study.median(condition, arm)):  # the few runs that are left say little
        return math.inf
    median = study.median(condition, arm, measure.name)
    return measure.sign * median if measure.ideal is None else abs(median - measure.ideal)
