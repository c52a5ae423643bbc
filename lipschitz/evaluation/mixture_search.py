"""Tunes the Gaussian mixture as an arm is: on the validation split, by the study's measure."""

import math

from lipschitz.data.base import Split
from lipschitz.errors import ends_the_study
from lipschitz.evaluation import baselines
from lipschitz.evaluation.scorer import SampleScorer
from lipschitz.measures import is_copying
from lipschitz.store.baselines import MIXTURE, Mixture

COMPONENTS = (1, 2, 5, 10, 20, 40, 80)
REGULARIZATIONS = (1e-4, 1e-3, 1e-2)  # beside the least, which the components are chosen with
_MOST_WORK = 7e9  # rows times components times squared dimensions, which a fit takes in each pass


def choose(scorers: list[SampleScorer], key: str) -> Mixture:
    """Returns the best number of components, and for that the best regularization.

    With very many components a mixture replays its training set, and then cannot be chosen.

    Args:
        scorers: Those of the validation split.
        key: The measure that selects.
    """
    train = scorers[0].dataset.splits["train"]
    tried = map(Mixture, components_to_try(train))
    costs = {mixture: _cost(mixture, scorers, key) for mixture in tried}
    best = min(costs, key=costs.__getitem__)
    for regularization in REGULARIZATIONS:
        mixture = Mixture(best.components, regularization)
        costs[mixture] = _cost(mixture, scorers, key)
    return min(costs, key=costs.__getitem__)


def components_to_try(train: Split) -> list[int]:
    """Returns the numbers of components that the data has room for, and that take not too long."""
    rows, dimensions = baselines.fitted_shape(train)
    classes = max(train.space.class_count, 1)
    most = max(min(rows / classes / 2, _MOST_WORK / (rows * dimensions**2)), 1)
    return [number for number in COMPONENTS if number <= most]


def _cost(mixture: Mixture, scorers: list[SampleScorer], key: str) -> float:
    """Returns the measure times its sign; infinity if there is none, or if the mixture copies."""
    sample = baselines.fitted(MIXTURE, scorers[0].dataset.splits["train"], mixture, seed=0)
    cost = math.inf
    for scorer in scorers:
        if scorer.vetoes_trials:
            floors = {measure.floor: value for measure, value in scorer.floors.items()}
            if is_copying(baselines.scored(scorer, sample, seed=0) | floors):
                return math.inf
        for measure in (x for x in scorer.measures if x.name == key):
            try:
                value = baselines.scored(scorer, sample, seed=0).get(key, math.nan)
            except Exception as error:  # a user's metric fails again later, and is named then
                if ends_the_study(error):
                    raise
                continue
            if math.isfinite(value):
                cost = measure.sign * value
    return cost
