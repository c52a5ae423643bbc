"""The Dirac-GAN's place in its phase plane."""

import numpy as np

from lipschitz.data.toys import DIRAC
from lipschitz.evaluation.networks import Networks
from lipschitz.evaluation.scorer import Scorer
from lipschitz.measures import Measure


class DiracPoint(Scorer):
    """Theta is the generator's point, and psi the critic's rise from 0 to 1."""

    measures = (
        Measure(
            "dirac_theta",
            "\N{GREEK SMALL LETTER THETA}",
            ranks=False,
            meaning="The Dirac-GAN's one generated point.",
        ),
        Measure(
            "dirac_psi",
            "\N{GREEK SMALL LETTER PSI}",
            ranks=False,
            meaning="The slope of its linear critic.",
        ),
    )

    def applies(self) -> bool:
        return self.dataset.name == DIRAC

    def __call__(self, networks: Networks) -> dict[str, float]:
        ends = np.array([[0], [1]], networks.gan.training.dtype)
        at_zero, at_one = networks.gan.score()(ends).numpy()
        return {
            "dirac_theta": networks.samples(np.zeros(1, int)).item(),
            "dirac_psi": at_one - at_zero,
        }
