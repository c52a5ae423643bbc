"""Whether a conditional generator gives the class that it is asked for."""

import functools
import warnings

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression

from lipschitz.evaluation.scorer import SampleScorer, rows_with_labels
from lipschitz.evaluation.two_sample import as_rows
from lipschitz.measures import share

_MOST_ROWS, _MOST_VALUES = 10_000, 2**23


class LabelAgreement(SampleScorer):
    """No other measure of images looks at labels, so none sees a generator that ignores them.

    It cannot rank, since one typical example of each class would score best.
    """

    measures = (
        share(
            "label_agreement",
            "label agreement",
            lower_is_better=False,
            ranks=False,
            costly=True,
            headline=True,
            meaning="The share of samples that a linear classifier, trained on real data, puts in "
            "the class that was asked for. Real data is held out here.",
        ),
    )

    def applies(self) -> bool:
        return super().applies() and self.dataset.space.classes is not None

    def compare(self, samples: np.ndarray) -> dict[str, float]:
        predicted = self._classifier.predict(as_rows(samples))
        return {"label_agreement": float(np.mean(predicted == self.labels(len(samples))))}

    def perfect_sample(self, draw: int) -> np.ndarray:
        """The classifier knows the training split, so held-out examples stand in, resampled."""
        labels = self.labels(len(self.real))
        chosen = np.random.RandomState(draw).choice(len(labels), len(labels))
        return self.real[chosen[rows_with_labels(labels[chosen], labels, 0)]] if draw else self.real

    @functools.cached_property
    def _classifier(self) -> LogisticRegression:
        train = self.dataset.splits["train"]
        rows = as_rows(train[: min(_MOST_ROWS, _MOST_VALUES // self.real[0].size + 100)])
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            return LogisticRegression().fit(rows, train.labels[: len(rows)])
