"""Measures from nearest neighbours, which see the noise and the gaps that W1 barely does."""

import numpy as np

from lipschitz.evaluation.scorer import SampleScorer
from lipschitz.evaluation.two_sample import neighbour_scores
from lipschitz.measures import Measure, share


class Neighbourhoods(SampleScorer):
    """Only coverage can rank. The others are best in the middle of their range."""

    measures = (
        share(
            "nn_accuracy_real",
            "real neighbours",
            ranks=False,
            ideal=0.5,
            headline=True,
            meaning="The share of real examples whose nearest other example is real. It is 0.5 for "
            "a perfect generator, and higher if samples are noisy or miss some of the data.",
        ),
        share(
            "nn_accuracy_generated",
            "generated neighbours",
            ranks=False,
            ideal=0.5,
            headline=True,
            meaning="The share of samples whose nearest other example is a sample. It is 0.5 for a "
            "perfect generator, and higher if samples are blurred or repeated.",
        ),
        Measure(
            "density",
            "density",
            ranks=False,
            least=0,
            ideal=1,
            headline=True,
            meaning="How thickly real examples lie around the samples; 1 for a perfect generator.",
        ),
        share(
            "coverage",
            "coverage",
            lower_is_better=False,
            headline=True,
            meaning="The share of real examples with a sample as near as their fifth neighbour.",
        ),
    )

    def compare(self, samples: np.ndarray) -> dict[str, float]:
        return neighbour_scores(self.real, samples)
