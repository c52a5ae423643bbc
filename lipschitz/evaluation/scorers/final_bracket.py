"""The tight bracket of a confirming run's final critic, which takes the quick one's place."""

import math

import numpy as np

from lipschitz.constraints import aims
from lipschitz.evaluation.bracket import certificates, regions
from lipschitz.evaluation.bracket.dense import as_dense
from lipschitz.evaluation.bracket.interface import bound, ordered, steepest
from lipschitz.evaluation.networks import Networks
from lipschitz.evaluation.scorer import Scorer
from lipschitz.evaluation.scorers.critic import quick_search
from lipschitz.measures import Measure, share

_STARTS, _STEPS = 32, 200
_MOST_POINTS = 1_000_000  # that span the data's box


class FinalBracket(Scorer):
    """Only a dense critic has tighter methods than the quick ones."""

    measures = (
        Measure(
            "lipschitz_exact",
            "exact Lipschitz constant",
            ranks=False,
            costly=True,
            meaning="The critic's steepest slope in the box around data in the plane.",
        ),
        share(
            "lipschitz_steep_share",
            "share steeper than its aim",
            ranks=False,
            costly=True,
            meaning="The share of that box where the critic is steeper than its aim.",
        ),
        Measure("lipschitz_lower", "steepest slope found", ranks=False, costly=True),
        Measure("lipschitz_upper", "Lipschitz bound", ranks=False, costly=True),
    )
    revision = 2

    def __call__(self, networks: Networks) -> dict[str, float]:
        critic = networks.gan.critic
        if networks.no_bound:
            return {}
        if not (dense := as_dense(critic)):
            ends = ordered(critic, quick_search(networks), bound(critic)[0])
            return {"lipschitz_lower": ends.lower, "lipschitz_upper": ends.upper}
        upper = bound(critic, certificates.lipsdp_bound)[0]
        scores = {}
        is_plane = math.prod(networks.gan.shape) == 2 and not self.dataset.space.classes
        if is_plane and (found := regions.linear_regions(dense, *self._box(networks))):
            if constant := aims.constant_of(networks.gan.constraint):
                is_steep = found.slopes > constant
                scores["lipschitz_steep_share"] = np.average(is_steep, weights=found.areas)
            ends = ordered(critic, found.slopes.max(), upper)
            scores["lipschitz_exact"] = ends.lower
        else:
            real, fake, _, labels = (x[:_STARTS] for x in networks.probes())
            starts, labels = np.concatenate([real, fake]), np.concatenate([labels, labels])
            lower = max(quick_search(networks), steepest(critic, starts, labels, _STEPS))
            ends = ordered(critic, lower, upper)
        return scores | {"lipschitz_lower": ends.lower, "lipschitz_upper": ends.upper}

    def _box(self, networks: Networks) -> tuple[np.ndarray, np.ndarray]:
        batch = self.task.probes(networks.seed, networks.split, _MOST_POINTS)
        points = np.concatenate([batch["real"], batch.get("fake", batch["real"])]).reshape(-1, 2)
        return points.min(axis=0), points.max(axis=0)
