"""The interface of a user's own measure of quality."""

import abc

import numpy as np


class Metric(abc.ABC):
    """A score for `Evaluation.metrics`. It gets a column, a floor and a figure, and may select.

    Adding one to a finished study scores the stored weights, and trains nothing.

    Attributes:
        name: Its column in metrics.csv and results.csv, and its name for `Study.select_by`.
        lower_is_better: Which way it ranks.
        costly: Whether to take it only at the end of confirming runs. If it selects, it is taken
            at every evaluation all the same.

    Example:
        >>> class MeanError(Metric):
        ...     name = "mean_error"
        ...
        ...     def __call__(self, real, generated):
        ...         return float(np.abs(real.mean(axis=0) - generated.mean(axis=0)).max())
        >>> MeanError()(np.zeros((4, 2)), np.ones((4, 2)))
        1.0
    """

    name: str
    lower_is_better: bool = True
    costly: bool = False

    @abc.abstractmethod
    def __call__(self, real: np.ndarray, generated: np.ndarray) -> float:
        """Returns the score.

        Args:
            real: Held-out examples in the data's own units, [count, ...].
            generated: As many generated ones.
        """
