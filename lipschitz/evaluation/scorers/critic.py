"""What the constraint has made of the critic: its Lipschitz bracket, and piles of weights."""

import math

import numpy as np

from lipschitz.evaluation.bracket import bound
from lipschitz.evaluation.networks import Networks
from lipschitz.evaluation.scorer import Scorer
from lipschitz.measures import Measure

_SEARCH_STARTS = 32
_SEARCH_STEPS = 15


class CriticDiagnostics(Scorer):
    """The search for the bracket's lower end starts from the steepest of the probes."""

    measures = (
        Measure("lipschitz_lower", "steepest slope found", ranks=False),
        Measure("lipschitz_upper", "Lipschitz bound", ranks=False),
        Measure("critic_weights_at_limit", "share of weights at the limit", ranks=False),
    )

    def __call__(self, networks: Networks) -> dict[str, float]:
        probes = networks.probes()
        slopes = np.concatenate([networks.slopes(points) for points in probes])
        steepest = np.concatenate(probes)[np.argsort(-slopes, kind="stable")[:_SEARCH_STARTS]]
        sizes = np.abs(networks.kernel_weights())
        return {
            "lipschitz_lower": networks.search_slope(steepest, _SEARCH_STEPS),
            "lipschitz_upper": math.nan if networks.no_bound else bound(networks.gan.critic)[0],
            "critic_weights_at_limit": (sizes > 0.95 * sizes.max()).mean(),
        }
