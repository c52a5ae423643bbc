"""What the constraint has made of the critic: its Lipschitz bracket, and piles of weights."""

import math

import numpy as np

from lipschitz.evaluation.bracket.interface import bound, ordered
from lipschitz.evaluation.networks import Networks
from lipschitz.evaluation.scorer import Scorer
from lipschitz.measures import Measure

_SEARCH_STARTS = 32
_SEARCH_STEPS = 15


def quick_search(networks: Networks) -> float:
    """Returns the steepest slope that a few moves from the steepest of the probes find."""
    points, labels = networks.probes().joined()
    steepest = np.argsort(-networks.probe_slopes().ravel(), kind="stable")[:_SEARCH_STARTS]
    return networks.search_slope(points[steepest], labels[steepest], _SEARCH_STEPS)


class CriticDiagnostics(Scorer):
    """The bracket by the methods that are quick enough for every evaluation."""

    measures = (
        Measure("lipschitz_lower", "steepest slope found", ranks=False),
        Measure("lipschitz_upper", "Lipschitz bound", ranks=False),
        Measure(
            "critic_weights_at_limit",
            "share of weights at the limit",
            ranks=False,
            meaning="The share of the critic's kernel weights within 5% of the largest.",
        ),
    )

    def __call__(self, networks: Networks) -> dict[str, float]:
        sizes = np.abs(networks.kernel_weights())
        critic = networks.gan.critic
        upper = math.nan if networks.no_bound else bound(critic)[0]
        ends = ordered(critic, quick_search(networks), upper)
        return {
            "lipschitz_lower": ends.lower,
            "lipschitz_upper": ends.upper,
            "critic_weights_at_limit": (sizes > 0.95 * sizes.max()).mean(),
        }
